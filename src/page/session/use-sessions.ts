import { useEffect, useState } from 'preact/hooks';
import { idOfToken } from '../../contract/links.js';
import { isUnauthorized } from '../errors.js';
import type { Route } from '../route.js';
import { clientFor, type Session } from './session.js';
import { forgetToken, keepToken, type Origin, readToken, takeFromAddress } from './tokens.js';

const RETRY_MS = 2000;

export interface Sessions extends Partial<Record<Origin, Session>> {
  /** Why a token or a link was not taken. */
  refusal?: string;
}

interface SessionState {
  sessions?: Sessions;
  error?: unknown;
  signIn(token: string): Promise<void>;
}

/** A shared link adds to what one's own token can do, and takes nothing away. */
export function sessionFor({ own, shared }: Sessions, { run }: Route): Session | undefined {
  if (!own || !shared) return own ?? shared;
  return !own.access.isAdmin && run === (shared.access.runId ?? run) ? shared : own;
}

export function useSessions(): SessionState {
  const [state, setState] = useState<Pick<SessionState, 'sessions' | 'error'>>({});
  const change = (changes: Sessions): void => setState(({ sessions }) => ({ sessions: { ...sessions, ...changes } }));

  async function open(origin: Origin, token: string): Promise<Session> {
    const client = clientFor(token);
    const access = await client.currentToken();
    const may: Session['may'] = (scope) => access.isAdmin || access.scopes.includes(scope);
    const end: Session['end'] = (refusal) => {
      // A sign-in link's token belongs to this browser alone.
      if (!refusal && access.isAdmin && access.expiresAt) client.revokeToken(idOfToken(token)).catch(() => {});
      forgetToken(origin, token);
      change({ [origin]: undefined, refusal });
    };
    return { key: Symbol(), client, access, may, end };
  }

  async function restore(code?: string): Promise<Sessions> {
    const sessions: Sessions = {};
    try {
      if (code) keepToken('own', (await clientFor('').signIn(code)).token);
    } catch (error) {
      if (!isUnauthorized(error)) throw error;
      sessions.refusal = error.message;
    }
    for (const origin of ['own', 'shared'] as const) {
      const token = readToken(origin);
      if (!token) continue;
      try {
        sessions[origin] = await open(origin, token);
      } catch (error) {
        if (!isUnauthorized(error)) throw error;
        forgetToken(origin, token);
        sessions.refusal = error.message;
      }
    }
    return sessions;
  }

  function start(code?: string): void {
    restore(code).then(
      (sessions) => setState({ sessions }),
      (error: unknown) => {
        setState({ error });
        setTimeout(() => start(code), RETRY_MS);
      },
    );
  }

  useEffect(() => {
    start(takeFromAddress()?.code);
    // A link that is pasted into an open tab does not load the page again.
    addEventListener('hashchange', () => {
      const link = takeFromAddress();
      if (link) start(link.code);
    });
  }, []);

  return {
    ...state,
    async signIn(token) {
      const own = await open('own', token);
      keepToken('own', token);
      change({ own, refusal: undefined });
    },
  };
}
