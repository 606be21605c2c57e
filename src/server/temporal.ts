// How to reach Temporal, embedded or not.
import { readFileSync } from 'node:fs';
import { Client, Connection, type TLSConfig } from '@temporalio/client';
import { messageOf, UnreachableError, UsageError } from '../support/errors.js';
import type { Lifetime } from './host.js';
import { type Settings, UI_PORT_OFFSET } from './settings.js';

export interface TemporalTarget {
  address: string;
  apiKey?: string;
  tls: TLSConfig | boolean;
}

function pem(settings: Settings, name: 'SERVER_CA_CERT' | 'CLIENT_CERT' | 'CLIENT_KEY'): Buffer | undefined {
  const [path, data] = [settings[`TEMPORAL_TLS_${name}_PATH`], settings[`TEMPORAL_TLS_${name}_DATA`]];
  try {
    return path ? readFileSync(path) : data === undefined ? undefined : Buffer.from(data);
  } catch (error) {
    throw new UsageError(`TEMPORAL_TLS_${name}_PATH cannot be read: ${messageOf(error)}`);
  }
}

export function temporalTarget(settings: Settings): TemporalTarget {
  const {
    TEMPORAL_ADDRESS: address,
    TEMPORAL_API_KEY: apiKey,
    TEMPORAL_TLS_SERVER_NAME: serverNameOverride,
  } = settings;
  if (!address) return { address: `127.0.0.1:${settings.MEANWHILE_TEMPORAL_PORT}`, tls: false };
  const [serverRootCACertificate, crt, key] = [
    pem(settings, 'SERVER_CA_CERT'),
    pem(settings, 'CLIENT_CERT'),
    pem(settings, 'CLIENT_KEY'),
  ];
  if (!crt !== !key)
    throw new UsageError('TEMPORAL_TLS_CLIENT_CERT_* and TEMPORAL_TLS_CLIENT_KEY_* must be set together.');
  const useTls = settings.TEMPORAL_TLS ?? Boolean(apiKey || serverNameOverride || serverRootCACertificate || crt);
  return {
    address,
    apiKey,
    tls: useTls && { serverNameOverride, serverRootCACertificate, clientCertPair: crt && key && { crt, key } },
  };
}

export async function connectClient(settings: Settings, lifetime: Lifetime): Promise<Client> {
  const target = temporalTarget(settings);
  const namespace = settings.TEMPORAL_NAMESPACE;
  try {
    // gRPC would otherwise wait up to two minutes before it tried a restarted server.
    const channelArgs = { 'grpc.initial_reconnect_backoff_ms': 200, 'grpc.max_reconnect_backoff_ms': 1000 };
    const connection = await Connection.connect({ ...target, channelArgs });
    lifetime.defer(() => connection.close());
    return new Client({ connection, namespace });
  } catch (error) {
    throw new UnreachableError(`Cannot reach Temporal at ${target.address}: ${messageOf(error)}`);
  }
}

export function workflowUrl(settings: Settings, workflowId: string): string | null {
  const { TEMPORAL_ADDRESS: address, MEANWHILE_TEMPORAL_PORT: port, TEMPORAL_NAMESPACE: namespace } = settings;
  const embedded = address ? undefined : `http://127.0.0.1:${port + UI_PORT_OFFSET}`;
  const ui = settings.MEANWHILE_TEMPORAL_UI_URL?.replace(/\/$/, '') ?? embedded;
  return ui ? `${ui}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(workflowId)}` : null;
}
