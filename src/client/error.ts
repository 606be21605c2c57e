/** An error answer of the API. Later releases may add codes. */
export class MeanwhileError extends Error {
  override readonly name = 'MeanwhileError';

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }

  static async from(response: Response): Promise<MeanwhileError> {
    const body = (await response.json().catch(() => ({}))) as { error?: { code: string; message: string } };
    return new MeanwhileError(
      response.status,
      body.error?.code ?? 'unavailable',
      body.error?.message ?? `HTTP ${response.status}`,
    );
  }
}
