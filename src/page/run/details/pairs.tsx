import { type ComponentChild, Fragment, type VNode } from 'preact';

/** A pair with no value is left out. */
export function Pairs({ title, pairs }: { title: string; pairs: Record<string, ComponentChild> }): VNode {
  return (
    <section class="stack tight" aria-label={title}>
      <h2 class="label">{title}</h2>
      <dl class="card pairs">
        {Object.entries(pairs)
          .filter(([, value]) => value)
          .map(([name, value]) => (
            <Fragment key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </Fragment>
          ))}
      </dl>
    </section>
  );
}
