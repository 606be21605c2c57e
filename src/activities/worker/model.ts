import { randomUUID } from 'node:crypto';
import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import { Context } from '@temporalio/activity';
import type { Ref } from '../../domain/ids.js';
import type { TurnInput } from '../../domain/journal.js';
import { NO_USAGE, totalTokens } from '../../domain/usage.js';
import { contextWindowOf, type Prices, usageOf } from '../../model/catalogue.js';
import { compact } from '../../model/compaction.js';
import { append, ContextCache, type ModelContext } from '../../model/context.js';
import { askWithImages } from '../../model/images.js';
import { type SentMessage, toMessages } from '../../model/messages.js';
import { planCalls } from '../../model/plan-calls.js';
import { loadPrefix } from '../../model/prefix.js';
import { buildRequest } from '../../model/request.js';
import { connectToModel, type ServiceSettings } from '../../model/service.js';
import { buildUserEntry } from '../../model/user-entry.js';
import { describeStall, type Feed } from '../../store/feed.js';
import type { Prefix, RunSpec, RunStore } from '../../store/run-store.js';
import { type Entry, textOf } from '../../store/transcript.js';
import { isDiskFull } from '../../support/errors.js';
import { NO_PREVIEW, preview } from '../../support/text.js';
import type { Handlers } from '../harness.js';

export type ModelHandlers = Handlers<'callModel' | 'compactContext' | 'closeTranscript'>;

export interface ModelSettings extends ServiceSettings {
  maxOutputTokens: number;
  contextTokens?: number;
  prices: Prices;
}

/** The rest of the window is for the next tool results and the next reply. */
const COMPACT_AT = 0.8;
/** Low for prose, so that it holds for code and logs too. */
const CHARACTERS_PER_TOKEN = 2;

/** A lone surrogate in a reply would make every later request invalid. Thinking is signed, and stays as it is. */
function wellFormed(block: ContentBlockParam): ContentBlockParam {
  if (block.type === 'thinking') return block;
  const mend = (_: string, value: unknown): unknown => (typeof value === 'string' ? value.toWellFormed() : value);
  return JSON.parse(JSON.stringify(block, mend)) as ContentBlockParam;
}

export function modelActivities(settings: ModelSettings, feed: Feed): ModelHandlers {
  const send = connectToModel(settings);
  const contexts = new ContextCache();
  const windowOf = (spec: RunSpec, held = 0): number => settings.contextTokens ?? contextWindowOf(spec.model, held);

  async function ask(
    spec: RunSpec,
    prefix: Prefix,
    messages: SentMessage[],
    onText?: (soFar: string) => void,
  ): Promise<Entry> {
    const message = await send(
      buildRequest(spec, prefix, messages, settings.maxOutputTokens),
      Context.current().cancellationSignal,
      onText,
    );
    return {
      role: 'assistant',
      content: (message.content as ContentBlockParam[]).map(wellFormed),
      stopReason: message.stop_reason ?? 'end_turn',
      usage: usageOf(spec.model, settings.prices, message.usage),
    };
  }

  async function withInput(data: RunStore, head: Ref | undefined, input: TurnInput): Promise<ModelContext> {
    const context = await contexts.load(data, head);
    const entry = await buildUserEntry(data, context.entries, input);
    return entry ? append(data, context, entry) : context;
  }

  /** The reply has been paid for: wait for room rather than ask for it again. */
  async function keepReply(data: RunStore, context: ModelContext, entry: Entry): Promise<Ref> {
    for (;;) {
      try {
        const answered = await append(data, context, entry);
        contexts.keep(data, answered);
        return answered.head;
      } catch (error) {
        if (!isDiskFull(error)) throw error;
        feed.setLive(data.run, { stalled: describeStall(error) });
        await Context.current().sleep(1000);
      }
    }
  }

  return {
    async callModel(data, { turn, head, input }) {
      const spec = await data.read('spec');
      const context = await withInput(data, head, input);
      const prefix = await loadPrefix(data, spec, !context.entries.some(({ role }) => role === 'assistant'));
      if (context.head && context.head !== head)
        await data.write(`drafts/${turn}`, { parent: head, entry: context.head });

      const stream = randomUUID();
      const showText = (soFar: string): void => feed.setLive(data.run, { text: { turn, stream, soFar } });
      const asking = askWithImages(data, context, (messages) => ask(spec, prefix, messages, showText));
      const reply = await asking.catch(async (error: unknown) => {
        if ((await feed.getLive(data.run)).text?.stream === stream) feed.setLive(data.run, {});
        throw error;
      });
      const { usage = NO_USAGE, stopReason = 'end_turn' } = reply;
      const isFull =
        totalTokens(usage) > COMPACT_AT * windowOf(spec, totalTokens(usage)) ||
        stopReason === 'model_context_window_exceeded';
      const shown = (text: string): string => (spec.previews || !text ? text : NO_PREVIEW);
      return {
        head: await keepReply(data, context, reply),
        preview: shown(preview(textOf(reply))),
        stopReason,
        usage,
        contextFull: isFull || undefined,
        calls: planCalls(reply, prefix).map((plan) =>
          'preview' in plan ? { ...plan, preview: shown(plan.preview) } : plan,
        ),
      };
    },

    async compactContext(data, { head, results, liveTasks }) {
      const spec = await data.read('spec');
      const context = await withInput(data, head, { results });
      // The service may have refused the context at less than the window that we know of.
      const characters = Math.max(4000, Math.min(windowOf(spec) * CHARACTERS_PER_TOKEN, context.characters));
      const { entry, usage } = await compact(context.entries, liveTasks, characters, (prefix, entries) =>
        ask(spec, prefix, toMessages(entries)),
      );
      return { head: await keepReply(data, context, entry), usage };
    },

    closeTranscript: async (data, { head, input }) => (await withInput(data, head, input)).head as Ref,
  };
}
