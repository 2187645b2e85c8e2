// Opens a report in Chromium, and does what a reader would.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export class Visit {
  /** Runs `use`, then requires that the page reported no error and asked for nothing but itself. */
  static async of(file, use) {
    const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    // Chromium's sandbox does not start as root.
    const browser = await chromium.launch({ executablePath, chromiumSandbox: process.getuid() !== 0 });
    try {
      const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
      const [url, complaints] = [pathToFileURL(file).href, []];
      page.on("console", (message) => complaints.push(message.text()));
      page.on("pageerror", (error) => complaints.push(error.stack));
      page.on("request", (request) => request.url() === url || complaints.push(request.url()));
      page.on("dialog", (dialog) => complaints.push(dialog.message()) && dialog.dismiss());
      await page.goto(url);
      assert.deepEqual(complaints, []);
      await use(Object.assign(new Visit(), { page }));
      assert.deepEqual(complaints, []);
    } finally {
      await browser.close();
    }
  }

  drawn() {
    return this.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  }

  async text(selector) {
    await this.drawn();
    return this.page.innerText(selector);
  }

  /** The view, as the command that shows it in full has it. */
  async window() {
    const [, begin, end] = (await this.text("#command")).match(/--begin (\d+)ns --end (\d+)ns/).map(Number);
    return { begin, end, length: end - begin };
  }

  async pixels() {
    await this.drawn();
    return this.page.$eval("#plot", (canvas) => canvas.toDataURL());
  }

  async plot() {
    await this.page.locator("#plot").scrollIntoViewIfNeeded();
    return this.page.locator("#plot").boundingBox();
  }

  /** Searches, and goes to the first match. */
  async find(name) {
    await this.page.fill("#search", name);
    await this.page.press("#search", "Enter");
  }

  /** Moves the pointer down the middle of the timeline until a tooltip has all these words. */
  async hoverUntil(...words) {
    const [box, seen] = [await this.plot(), new Set()];
    for (let y = 4; y < box.height; y += 12) {
      await this.page.mouse.move(box.x + box.width / 2, box.y + y);
      const tip = await this.page.innerText("#tip");
      if (words.every((word) => tip.includes(word))) return;
      seen.add(tip);
    }
    assert.fail(`no tooltip has ${words}, among ${[...seen].join("\n\n")}`);
  }
}
