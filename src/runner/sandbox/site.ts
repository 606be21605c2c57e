import type { Place } from '../files/confined-path.js';

/** A folder outside the workspace that git needs. */
export interface RepositoryPart {
  path: string;
  isWritable: boolean;
  /** Relative to it. */
  hidden: string[];
}

/** What a sandbox shows of the machine for one run. */
export interface Site extends Pick<Place, 'workspace' | 'hidden'> {
  repository?: RepositoryPart[];
}
