import type { TargetedKeyboardEvent, TextareaHTMLAttributes, VNode } from 'preact';

function sendOnControlEnter(event: TargetedKeyboardEvent<HTMLTextAreaElement>): void {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.currentTarget.form?.requestSubmit();
}

/** For words to the model. */
export function ProseField({ label, ...area }: { label: string } & TextareaHTMLAttributes<HTMLTextAreaElement>): VNode {
  return <textarea aria-label={label} required onKeyDown={sendOnControlEnter} {...area} />;
}
