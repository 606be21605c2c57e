export type { Mismatch } from './mismatch.js';
export type { ModelRequest, SeenImage, SeenNotification, SeenResult } from './model-request.js';
export { type ReplayOptions, type ReplayResult, replayFiles, replayHistories } from './replay.js';
export {
  type BashOptions,
  bash,
  progressUpdate,
  type ReplyBlock,
  type ScriptedReply,
  say,
  thinking,
  toolCall,
} from './replies.js';
export { repliesOf } from './rerun/replies-of.js';
export {
  inOrder,
  type Script,
  type ScriptedModel,
  type ScriptedModelOptions,
  startScriptedModel,
} from './scripted-model.js';
export { startTestServer, type TestServer, type TestServerOptions } from './test-server.js';
