import { readdir, readFile, writeFile } from 'node:fs/promises';
import { build } from 'esbuild';

export async function buildPage() {
  const { metafile } = await build({
    entryPoints: {
      page: 'src/page/main.tsx',
      index: 'src/page/index.html',
      icon: 'src/page/icon.svg',
    },
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: 'dist/page',
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    metafile: true,
  });

  // The libraries in the bundle are not installed with the package, so their notices travel with it.
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const notices = await Promise.all([...new Set(folders)].sort().map(noticeOf));
  await writeFile('dist/page/LICENSES.txt', notices.join('\n\n'));
}

async function noticeOf(folder) {
  const name = (await readdir(folder)).find((each) => /^licen[sc]e/i.test(each));
  return `${folder.split('node_modules/').at(-1)}\n\n${await readFile(`${folder}/${name}`, 'utf8')}`;
}
