import type { VNode } from 'preact';

export function Check({ label, name }: { label: string; name: string }): VNode {
  return (
    <label class="row">
      <input type="checkbox" name={name} />
      {label}
    </label>
  );
}
