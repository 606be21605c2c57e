import { useEffect, useState } from 'preact/hooks';
import { isUnauthorized } from '../errors.js';
import type { Route } from '../route.js';
import { clientFor, type Session } from './session.js';
import { forgetToken, keepToken, type Origin, readToken, takeFromAddress } from './tokens.js';

const RETRY_MS = 2000;
const USED_LINK = 'That sign-in link has been used or has expired.';

export interface Sessions extends Partial<Record<Origin, Session>> {
  /** Why a token or a link was not taken. */
  refusal?: string;
}

interface SessionState {
  sessions?: Sessions;
  error?: unknown;
  signIn(token: string): Promise<void>;
  signOut(session: Session): void;
}

/** A shared link adds to what one's own token can do, and takes nothing away. */
export function sessionFor({ own, shared }: Sessions, { run }: Route): Session | undefined {
  if (!own || !shared) return own ?? shared;
  return !own.access.isAdmin && run === (shared.access.runId ?? run) ? shared : own;
}

export function useSessions(): SessionState {
  const [state, setState] = useState<Pick<SessionState, 'sessions' | 'error'>>({});
  const change = (changes: Sessions): void => setState(({ sessions }) => ({ sessions: { ...sessions, ...changes } }));

  function close(origin: Origin, refusal?: string): void {
    forgetToken(origin);
    change({ [origin]: undefined, refusal });
  }

  async function open(origin: Origin, token: string): Promise<Session> {
    const client = clientFor(token);
    const access = await client.currentToken();
    const may: Session['may'] = (scope) => access.isAdmin || access.scopes.includes(scope);
    return { key: Symbol(), origin, client, access, may, end: (reason) => close(origin, reason) };
  }

  async function restore(code?: string | null): Promise<Sessions> {
    const sessions: Sessions = {};
    try {
      if (code) keepToken('own', (await clientFor('').signIn(code)).token);
    } catch (error) {
      if (!isUnauthorized(error)) throw error;
      sessions.refusal = USED_LINK;
    }
    for (const origin of ['own', 'shared'] as const) {
      const token = readToken(origin);
      try {
        sessions[origin] = token ? await open(origin, token) : undefined;
      } catch (error) {
        if (!isUnauthorized(error)) throw error;
        forgetToken(origin);
        sessions.refusal = error.message;
      }
    }
    return sessions;
  }

  function start({ token, code }: ReturnType<typeof takeFromAddress> = { token: null, code: null }): void {
    if (token) keepToken('shared', token);
    restore(code).then(
      (sessions) => setState({ sessions }),
      (error: unknown) => {
        setState({ error });
        setTimeout(() => start({ token: null, code }), RETRY_MS);
      },
    );
  }

  useEffect(() => {
    start(takeFromAddress());
    // A link that is pasted into an open tab does not load the page again.
    addEventListener('hashchange', () => {
      const link = takeFromAddress();
      if (link) start(link);
    });
  }, []);

  return {
    ...state,
    async signIn(token) {
      const own = await open('own', token);
      keepToken('own', token);
      change({ own, refusal: undefined });
    },
    signOut: ({ origin }) => close(origin),
  };
}
