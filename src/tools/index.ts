import { MCP_PREFIX } from '../domain/mcp.js';
import type { RunSpec } from '../store/run-store.js';
import { askUserTool } from './ask-user.js';
import { bashTool } from './bash.js';
import { callerTool } from './caller-tool.js';
import { checkBackgroundTool } from './check-background.js';
import { editFileTool } from './edit-file.js';
import { fetchRemoteTool } from './fetch-remote.js';
import { killBackgroundTool } from './kill-background.js';
import { listFilesTool } from './list-files.js';
import { mergeAgentTool } from './merge-agent.js';
import { pushBranchTool } from './push-branch.js';
import { readFileTool } from './read-file.js';
import { searchFilesTool } from './search-files.js';
import { setTimerTool } from './set-timer.js';
import { startAgentTool } from './start-agent.js';
import { submitResultTool } from './submit-result.js';
import type { Tool } from './tool.js';
import { waitBackgroundTool } from './wait-background.js';
import { writeFileTool } from './write-file.js';
import { writeStdinTool } from './write-stdin.js';

/** In the order in which the model is shown them. A name is never taken away: runs that exist were given it. */
export const TOOLS: Tool[] = [
  bashTool,
  checkBackgroundTool,
  waitBackgroundTool,
  killBackgroundTool,
  writeStdinTool,
  readFileTool,
  writeFileTool,
  editFileTool,
  searchFilesTool,
  listFilesTool,
  setTimerTool,
  pushBranchTool,
  fetchRemoteTool,
  askUserTool,
  startAgentTool,
  mergeAgentTool,
];

export function findTool(name: string): Tool | undefined {
  return TOOLS.find((tool) => tool.name === name);
}

/** The built-in tools, and those that are made from what the run was given. Its MCP servers may add more. */
export function toolsOf({ tools = [], outputSchema }: RunSpec): Tool[] {
  return [...TOOLS, ...tools.map(callerTool), ...(outputSchema ? [submitResultTool(outputSchema)] : [])];
}

/** Whether or not this run would be offered the tool, and whether or not this release has it. */
export function isReservedName(name: string): boolean {
  return findTool(name) !== undefined || name.startsWith(MCP_PREFIX) || name === 'submit_result';
}
