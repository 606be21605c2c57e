// Recognises commands that really run a slow program, as opposed to merely naming one.
import { basename } from 'node:path';
import { type Command, forEachChild, parse, type SyntaxNode } from 'unbash';

/** A longer command is a script, and the ten-second rule serves it. */
const MAX_PARSED_LENGTH = 20_000;
const MAX_NESTING = 4;

const ALWAYS_SLOW = new Set(
  'pytest py.test tox nox jest vitest mocha rspec phpunit make gmake ninja ctest mvn mvnw gradle gradlew sbt tsc webpack'.split(
    ' ',
  ),
);

const SCRIPT = '(test|build|e2e)([:-]\\S*)?';
const JS_PACKAGES = `install|i|ci|add|update|upgrade|rebuild|t|(run |run-script )?${SCRIPT}`;
const SLOW_SUBCOMMANDS: Record<string, string> = {
  npm: JS_PACKAGES,
  pnpm: JS_PACKAGES,
  yarn: `${JS_PACKAGES}|$`,
  bun: JS_PACKAGES,
  pip: 'install|wheel|download',
  pip3: 'install|wheel|download',
  uv: 'sync|build|pip install',
  poetry: 'install|update|build',
  conda: 'install|create',
  cargo: 'build|b|test|t|check|clippy|install|bench|nextest',
  go: 'build|test|install|mod download',
  docker: 'build|pull|push|buildx build|compose (build|pull)',
  podman: 'build|pull|push',
  'docker-compose': 'build|pull',
  apt: 'install|upgrade|update',
  'apt-get': 'install|upgrade|update',
  bundle: 'install|update',
  composer: 'install|update',
  dotnet: 'build|test|restore|publish',
  mix: 'test|compile|deps\\.get',
  swift: 'build|test',
  bazel: 'build|test',
  next: 'build',
  vite: 'build',
  playwright: 'test|install',
  terraform: 'init|plan|apply',
};

/** Programs that run the rest of their arguments as a command. */
const WRAPPERS = /^(sudo|env|time|nice|nohup|exec|command|timeout|stdbuf|xvfb-run|npx|bunx|uvx|corepack)$/;
const TWO_WORD_WRAPPERS = /^((uv|poetry|pipenv) run|(npm|pnpm|yarn|bundle) exec|(pnpm|yarn) dlx|python[\d.]* -m)$/;
const OPTIONS_WITH_VALUE = /^(-C|-u|-s|-k|-w|-f|--prefix|--cwd|--dir|--filter|--workspace|--manifest-path)$/;
const ASKS_FOR_INFORMATION = /^(--version|--help|-h|-version)$/;

function withoutOptions(words: string[]): string[] {
  const isValue = (index: number): boolean => OPTIONS_WITH_VALUE.test(words[index - 1] ?? '');
  return words.filter((word, index) => !/^[-+]/.test(word) && !isValue(index));
}

function wordsAreSlow([path = '', ...args]: string[], depth: number): boolean {
  const program = basename(path);
  if (depth > MAX_NESTING || args.some((arg) => ASKS_FOR_INFORMATION.test(arg))) return false;
  if (/^(ba|z|da)?sh$/.test(program)) return /^-\w*c$/.test(args[0] ?? '') && isKnownSlow(args[1] ?? '', depth + 1);
  if (TWO_WORD_WRAPPERS.test(`${program} ${args[0]}`)) return wordsAreSlow(['env', ...args.slice(1)], depth);
  if (WRAPPERS.test(program)) {
    if (program === 'command' && /^-[vV]$/.test(args[0] ?? '')) return false;
    const wrapped = withoutOptions(args).find((word) => !/^(\w+=|[\d.]+[smhd]?$)/.test(word));
    return wrapped !== undefined && wordsAreSlow(args.slice(args.indexOf(wrapped)), depth + 1);
  }
  if (program === 'cmake') return args.includes('--build');
  if (!Object.hasOwn(SLOW_SUBCOMMANDS, program)) return ALWAYS_SLOW.has(program);
  return new RegExp(`^(${SLOW_SUBCOMMANDS[program]})( |$)`).test(withoutOptions(args).join(' '));
}

function wordsOf({ name, args }: Command): string[] {
  return [name?.value ?? '', ...args.map((arg) => (arg.type === 'Word' ? arg.value : arg.text))];
}

export function isKnownSlow(script: string, depth = 0): boolean {
  if (script.length > MAX_PARSED_LENGTH) return false;
  const pending: SyntaxNode[] = [parse(script)];
  for (const node of pending) {
    if (node.type === 'Command' && wordsAreSlow(wordsOf(node), depth)) return true;
    // Defining a function runs nothing.
    if (node.type !== 'Function') forEachChild(node, (child) => pending.push(child));
  }
  return false;
}
