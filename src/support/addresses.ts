import type { Agent } from 'node:http';
import ipaddr from 'ipaddr.js';
import { useAgent } from 'request-filtering-agent';

export function isLoopback(host: string): boolean {
  return ipaddr.isValid(host) ? ipaddr.process(host).range() === 'loopback' : host === 'localhost';
}

/** Whether the URL names a private place outright. Names are checked when they are resolved, by the agent below. */
export function namesPrivateAddress(url: URL): boolean {
  const host = url.hostname.replace(/^\[|\]$/g, '');
  return ipaddr.isValid(host) ? ipaddr.process(host).range() !== 'unicast' : /(^|\.)localhost\.?$/.test(host);
}

/** Checks the address that is really connected to, so a name cannot change its answer after a check. */
export function publicAddressesOnly(url: URL): Agent {
  return useAgent(url.href);
}
