// A workspace that is a subfolder of a checkout is under the ignore rules of the folders above it.
import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import picomatch from 'picomatch';

const matches = (name: string, glob: string): boolean =>
  picomatch.isMatch(name, glob, { dot: true, nobrace: true, noext: true, nonegate: true });

/** What is left of a pattern's parts below the folders `way`. An empty rest means that it names one of those. */
function restsBelow([part, ...parts]: string[], way: string[]): string[][] {
  const [folder, ...deeper] = way;
  if (part === undefined) return [[]];
  if (folder === undefined) return [[part, ...parts]];
  if (part === '**') return [...restsBelow(parts, way), ...restsBelow([part, ...parts], deeper)];
  return matches(folder, part) ? restsBelow(parts, deeper) : [];
}

function rulesBelow(text: string, way: string[]): { rules: string[]; ignoresWay: boolean } {
  const rules: string[] = [];
  let ignoresWay = false;
  for (const line of text.split(/\r?\n/)) {
    const [, negation, pattern, slash] = /^(!?)([^#].*?)(\/?)\s*$/.exec(line) ?? [];
    const parts = pattern?.split('/').filter(Boolean) ?? [];
    for (const rest of parts.length > 0 ? restsBelow(pattern?.includes('/') ? parts : ['**', ...parts], way) : []) {
      if (rest.length > 0) rules.push(`${negation}/${rest.join('/')}${slash}`);
      else ignoresWay = !negation;
    }
  }
  return { rules, ignoresWay };
}

/** Those rules, as they read from the workspace. None where they ignore the workspace itself: it is no part of that checkout. */
export async function outerIgnoreRules(workspace: string): Promise<string[]> {
  const rules: string[] = [];
  for (let folder = workspace; !existsSync(join(folder, '.git')); ) {
    if (folder === dirname(folder)) return [];
    folder = dirname(folder);
    const path = join(folder, '.gitignore');
    const bytes = await stat(path)
      .then((stats) => (stats.isFile() ? readFile(path) : undefined))
      .catch(() => undefined);
    const below = rulesBelow(new TextDecoder().decode(bytes), relative(folder, workspace).split('/'));
    if (below.ignoresWay) return [];
    rules.unshift(...below.rules);
  }
  return rules;
}
