import { expect, test } from 'vitest';
import { PromptCache, takeBreakpoints } from '../../src/testing/prompt-cache.js';

/** `marks` gives lifetimes by position. Each block is 2,000 tokens. */
function request(length, marks, word = 'a') {
  const content = Array.from({ length }, (_, position) => ({
    type: 'text',
    text: word.repeat(7975),
    ...(marks[position] && { cache_control: { type: 'ephemeral', ttl: marks[position] } }),
  }));
  return { model: 'm', messages: [{ role: 'user', content }] };
}

/** In blocks: read, written for an hour, written for five minutes, and neither. */
function send(cache, body) {
  const { cache_read_input_tokens, cache_creation, input_tokens } = cache.use(body, takeBreakpoints(body), cache.now);
  const { ephemeral_1h_input_tokens, ephemeral_5m_input_tokens } = cache_creation;
  return [cache_read_input_tokens, ephemeral_1h_input_tokens, ephemeral_5m_input_tokens, input_tokens].map(
    (tokens) => tokens / 2000,
  );
}

test.each([
  ['a prefix 19 blocks back is read', request(21, { 20: '5m' }), [2, 0, 19, 0]],
  ['one 20 back is not', request(22, { 21: '5m' }), [0, 0, 22, 0]],
  ['unless another breakpoint is near it', request(40, { 3: '1h', 37: '5m' }), [2, 2, 34, 2]],
  ['another prefix is not', request(3, { 2: '5m' }, 'b'), [0, 0, 3, 0]],
  ['nor is one that never had a breakpoint', request(1, { 0: '5m' }), [0, 0, 1, 0]],
])('%s', (_, body, expected) => {
  const cache = new PromptCache();
  send(cache, request(2, { 1: '5m' }));
  expect(send(cache, body)).toEqual(expected);
});

test.each([
  ['5m', 300],
  ['1h', 3600],
])('an entry for %s lives that long from its last use', (ttl, seconds) => {
  const cache = new PromptCache();
  const reads = [0, seconds - 1, seconds - 1, seconds].map((pause) => {
    cache.advance(pause);
    return send(cache, request(1, { 0: ttl }))[0];
  });
  expect(reads).toEqual([0, 1, 1, 0]);
});

test('too many breakpoints, and a long one after a short one, are refused', () => {
  expect(() => takeBreakpoints(request(5, Array(5).fill('5m')))).toThrow('more than 4');
  expect(() => takeBreakpoints(request(2, ['5m', '1h']))).toThrow('must not follow');
});
