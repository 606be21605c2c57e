import Anthropic, { type ClientOptions } from '@anthropic-ai/sdk';
import { Agent, type Dispatcher, EnvHttpProxyAgent, fetch } from 'undici';

export interface ConnectionSettings {
  apiKey?: string;
  authToken?: string;
  baseUrl?: string;
}

/** A proxy elsewhere could not reach these. */
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

function dispatcherFor(baseUrl: string | undefined): Dispatcher {
  // Node's own fetch gives up after five quiet minutes, whatever the operator allows.
  const options = { headersTimeout: 0, bodyTimeout: 0 };
  const hasProxy = ['HTTPS_PROXY', 'https_proxy', 'HTTP_PROXY', 'http_proxy'].some((name) => process.env[name]);
  const isLocal = baseUrl !== undefined && LOOPBACK.test(new URL(baseUrl).hostname);
  return hasProxy && !isLocal ? new EnvHttpProxyAgent(options) : new Agent(options);
}

/** Nothing where there is no credential. With one given, the SDK looks for no other. */
export function createClient({ apiKey, authToken, baseUrl }: ConnectionSettings): Anthropic | undefined {
  if (!apiKey && !authToken) return undefined;
  return new Anthropic({
    apiKey: apiKey ?? null,
    authToken: apiKey ? null : authToken,
    baseURL: baseUrl ?? null,
    // The SDK sends the key as a bearer token, and some gateways read only this header.
    defaultHeaders: apiKey && baseUrl ? { 'x-api-key': apiKey } : undefined,
    // The workflow retries, so that each attempt is counted.
    maxRetries: 0,
    fetch: fetch as ClientOptions['fetch'],
    fetchOptions: { dispatcher: dispatcherFor(baseUrl) } as ClientOptions['fetchOptions'],
  });
}
