import type { Entry } from '../store/transcript.js';

/** What a reply says to people: its text, and the progress updates that some models give as thinking blocks. */
export function spokenText({ content, thinking }: Pick<Entry, 'content' | 'thinking'>): string {
  let spoken = '';
  let followsUpdate = false;
  for (const block of content) {
    const isUpdate = block.type === 'thinking' && thinking === 'updates';
    const words = isUpdate ? block.thinking : block.type === 'text' && block.text;
    if (!words) continue;
    spoken += spoken && (isUpdate || followsUpdate) ? `\n\n${words}` : words;
    followsUpdate = isUpdate;
  }
  return spoken;
}
