// The client reads events with `for await`, which Safari's streams lack.
async function* chunksOf<T>(this: ReadableStream<T>): AsyncGenerator<T> {
  const reader = this.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}

ReadableStream.prototype[Symbol.asyncIterator] ??= chunksOf;
