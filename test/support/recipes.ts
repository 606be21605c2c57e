import { readFileSync } from 'node:fs';

/** The shell scripts of a page, from a heading to the next. */
export function scriptsIn(page, heading) {
  const section = readFileSync(page, 'utf8')
    .split(/\n(?=##+ )/)
    .find((part) => part.startsWith(heading));
  return [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, script]) => script);
}
