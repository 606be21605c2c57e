import { expect, test } from 'vitest';
import { traitsOf } from '../../src/runner/scripts/traits.js';

test.each([
  'npm install',
  'npm ci',
  'npm test',
  'npm run test:unit -- --bail',
  'npm --prefix web run build',
  'yarn',
  'pnpm -r --filter api build',
  'pytest -x tests/',
  'python3 -m pytest',
  'python -m pip install .',
  'uv run pytest',
  'npx --yes vitest run',
  'docker build -t app .',
  'make -j4',
  'cargo +nightly build --release',
  './gradlew assemble',
  'cd web && CI=1 npm test 2>&1 | tail -20',
  'sudo -u app env A=1 timeout 10m go test ./...',
  'if true; then (make); fi',
  'echo "$(make)"',
  `bash -lc 'cd a; cargo test'`,
  '"npm" install',
])('slow: %s', (command) => {
  expect(traitsOf(command).isSlow).toBe(true);
});

test.each([
  'grep pytest README.md',
  'echo "npm install"',
  `echo '$(make)'`,
  'cat Makefile # make',
  'cat <<END\nnpm install\nEND',
  'git commit -m "make it; npm test"',
  'npm --version',
  'pytest --help',
  'npm ls',
  'npm view install',
  'npm init -y',
  'docker ps',
  'which make',
  'command -v make',
  'build() { make; }',
  'constructor',
  'echo "unclosed',
  '('.repeat(10_000),
])('not slow: %.40s', (command) => {
  expect(traitsOf(command).isSlow).toBe(false);
});
