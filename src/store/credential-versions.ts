// A change of credentials is a numbered conditional write, so concurrent ones build on each other. The last is then
// copied into the spec, which each step reads anyway.
import type { Catalog, RunRecord } from './catalog.js';
import type { RunSpec, RunStore } from './run-store.js';
import { unlessDamaged } from './store.js';

/** The spec with the last version in it. That is `spec` itself where it is up to date. */
export async function withLastCredentials(data: RunStore, spec: RunSpec): Promise<RunSpec> {
  const sealedVersion = (spec.sealedVersion ?? 0) + 1;
  const sealed = await data.find(`credentials/${sealedVersion}`);
  return sealed ? withLastCredentials(data, { ...spec, sealed, sealedVersion }) : spec;
}

/** Safe to repeat. It looks again after a write, which may have landed on top of a later one. */
export async function publishCredentials(catalog: Catalog, record: RunRecord): Promise<void> {
  const data = catalog.dataOf(record.config.run);
  const spec = await data.find('spec').catch(unlessDamaged);
  const last = spec && (await withLastCredentials(data, spec));
  if (!last || last === spec) return;
  await data.write('spec', last);
  // A delete may have overtaken the write.
  await ((await catalog.has(data.run)) ? publishCredentials(catalog, record) : catalog.removeData(record));
}
