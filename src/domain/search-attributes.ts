// What Temporal UI's list can show and filter by. An execution has all of them or none.
import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import { NO_PREVIEW } from '../support/text.js';

export const STATUS_ATTRIBUTE = defineSearchAttributeKey('MeanwhileStatus', 'KEYWORD');
export const MODEL_ATTRIBUTE = defineSearchAttributeKey('MeanwhileModel', 'KEYWORD');
export const PROMPT_ATTRIBUTE = defineSearchAttributeKey('MeanwhilePrompt', 'TEXT');

export const SEARCH_ATTRIBUTES = [STATUS_ATTRIBUTE, MODEL_ATTRIBUTE, PROMPT_ATTRIBUTE];

/** Temporal's SQL stores keep no more of a keyword. */
const MAX_KEYWORD_LENGTH = 255;

export function attributesAtStart(model: string, prompt: string | undefined): SearchAttributePair[] {
  return [
    { key: STATUS_ATTRIBUTE, value: 'running' },
    { key: MODEL_ATTRIBUTE, value: model.slice(0, MAX_KEYWORD_LENGTH) },
    ...(prompt && prompt !== NO_PREVIEW ? [{ key: PROMPT_ATTRIBUTE, value: prompt }] : []),
  ];
}
