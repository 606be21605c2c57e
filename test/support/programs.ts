import { execaSync } from 'execa';
import which from 'which';

/** For `skipIf`. Says what is missing; CI, which installs everything, fails instead. */
export function hasPrograms(...names) {
  const missing = names.filter((name) => !which.sync(name, { nothrow: true }));
  return isAvailable(missing.length === 0, `${missing.join(' and ')} not on PATH`);
}

export function canIsolate() {
  const probe = ['-Urn', 'bwrap', '--unshare-user', '--unshare-pid', '--ro-bind', '/', '/', '--proc', '/proc', 'true'];
  return (
    hasPrograms('bwrap', 'slirp4netns', 'unshare', 'nsenter') &&
    isAvailable(!execaSync('unshare', probe, { reject: false }).failed, 'no user namespaces')
  );
}

export function isAvailable(condition, lack) {
  if (condition) return true;
  if (process.env.MEANWHILE_REQUIRE_PROGRAMS === '1') throw new Error(`A test would be skipped: ${lack}`);
  process.stderr.write(`SKIPPED some tests: ${lack}\n`);
  return false;
}
