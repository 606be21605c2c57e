// Where tokens are kept. One that came in a shared link lasts as long as its tab, and never replaces one's own.
import { linkTo, readFragment, readRoute } from '../route.js';

const KEY = 'meanwhile-token';

export type Origin = 'own' | 'shared';

const storageOf = (origin: Origin): Storage => (origin === 'own' ? localStorage : sessionStorage);

export const readToken = (origin: Origin): string | null => storageOf(origin).getItem(KEY);
export const keepToken = (origin: Origin, token: string): void => storageOf(origin).setItem(KEY, token);
export const forgetToken = (origin: Origin): void => storageOf(origin).removeItem(KEY);

/** Takes a link's token or sign-in code out of the address, and so out of the tab's history. */
export function takeFromAddress(): { token: string | null; code: string | null } | undefined {
  const fragment = readFragment();
  const [token, code] = [fragment.get('token'), fragment.get('signin')];
  if (!token && !code) return undefined;
  history.replaceState(null, '', linkTo(readRoute()));
  return { token, code };
}
