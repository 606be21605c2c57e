import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import which from 'which';

/** One Chromium for the file. Each call of the result is a person with a browser of their own. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: which.sync('chromium'), args: ['--disable-gpu'] });
  });
  afterAll(() => browser?.close());

  return async function visit(link, { before, ...options } = {}) {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
    context.setDefaultTimeout(60_000);
    const page = await context.newPage();
    const [requests, faults] = [[], []];
    context.on('request', (request) => requests.push(request.url()));
    page.on('pageerror', (error) => faults.push(error.message));
    // What the policy blocks shows only here. Answers that a test provokes show here too.
    page.on('console', (line) => line.text().startsWith('Failed to load resource') || faults.push(line.text()));
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
      expect(requests.filter((url) => new URL(url).origin !== new URL(link).origin)).toEqual([]);
    });
    if (before) await page.addInitScript(before);
    await page.goto(link);
    return {
      page,
      requests,
      shows: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
      press: (name) => page.getByRole('button', { name, exact: true }).last().click(),
      follow: (name) => page.getByRole('link', { name }).last().click(),
      fill: (label, text) => page.getByLabel(label, { exact: true }).fill(text),
      texts: (selector) => page.locator(selector).allTextContents(),
    };
  };
}
