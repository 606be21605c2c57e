import { fileErrorReason } from '../runner/files/confined-path.js';
import { clip } from '../support/text.js';
import { ToolError } from './tool.js';

export const shownPath = (path: string): string => clip(path, 200);

/** Turns whatever is wrong with the path into an error for the model that names it. */
export async function aboutFile<T>(path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const reason = fileErrorReason(error);
    throw reason ? new ToolError(`${shownPath(path)}: ${reason}`) : error;
  }
}
