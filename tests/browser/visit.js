// Opens a report in Chromium or Firefox, and does what a reader would.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

const onPath = (command) => execFileSync("sh", ["-c", `command -v ${command}`], { encoding: "utf8" }).trim();

const LAUNCHERS = {
  // Its sandbox does not start as root.
  chromium: () => chromium.launch({ executablePath: onPath("chromium"), chromiumSandbox: process.getuid() !== 0 }),
  // This channel is an unpatched Firefox, driven through WebDriver BiDi.
  firefox: () => firefox.launch({ executablePath: onPath("firefox"), channel: "moz-firefox" }),
};

export class Visit {
  /** Runs `use`, then requires that the page reported no error and asked for nothing but its own. */
  static async of(browserName, place, use) {
    const browser = await LAUNCHERS[browserName]();
    try {
      const page = await browser.newPage({ viewport: { width: 1366, height: 730 } });
      const url = place.startsWith("http:") ? place : pathToFileURL(place).href;
      const complaints = [];
      const isOwn = (address) => address.startsWith(url) || /^(about|data):/.test(address);
      page.on("console", (message) => complaints.push(message.text()));
      page.on("pageerror", (error) => complaints.push(error.stack));
      page.on("request", (request) => isOwn(request.url()) || complaints.push(request.url()));
      page.on("dialog", (dialog) => complaints.push(dialog.message()) && dialog.dismiss());
      await page.goto(url);
      assert.deepEqual(complaints, []);
      await use(Object.assign(new Visit(), { page, url, browserName }));
      assert.deepEqual(complaints, []);
    } finally {
      await browser.close();
    }
  }

  /** A served page is drawn once its view has come. */
  drawn() {
    return this.page.evaluate(async () => {
      do await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
      while (document.getElementById("plot").ariaBusy === "true");
    });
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

  /** The red, green, blue and alpha of each pixel in a part of the timeline. */
  async colors(x, y, width = 1, height = 1) {
    await this.drawn();
    const read = (plot, area) => {
      // From a copy, since a browser complains of a canvas that is read often.
      const brush = new OffscreenCanvas(plot.width, plot.height).getContext("2d");
      brush.drawImage(plot, 0, 0);
      return [...brush.getImageData(...area).data];
    };
    return this.page.$eval("#plot", read, [x, y, width, height]);
  }

  /** Opens the page anew, with this after the # of its address. */
  async open(fragment) {
    await this.page.goto("about:blank");
    await this.page.goto(`${this.url}#${fragment}`);
    await this.drawn();
  }

  /** Whether the name of a row is whole in the window, and in the part of the rows that is scrolled to. */
  async isInSight(name) {
    await this.drawn();
    return this.page.$eval(`#names [title="${name}"]`, (element) => {
      const { top, bottom } = element.getBoundingClientRect();
      const frame = document.getElementById("scroller").getBoundingClientRect();
      return top >= Math.max(0, frame.top) - 4 && bottom <= Math.min(innerHeight, frame.bottom) + 4;
    });
  }

  /** Opens a table, and gives a function that reads one of its columns. */
  async table(name) {
    await this.page.$eval(`#table-${name}`, (details) => (details.open = true));
    await this.page.waitForSelector(`#table-${name} th`);
    const heads = await this.page.locator(`#table-${name} th`).allInnerTexts();
    return (head) => this.page.locator(`#table-${name} td:nth-child(${heads.indexOf(head) + 1})`);
  }

  async plot() {
    await this.drawn();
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
    for (let y = 4; y < box.height; y += 6) {
      await this.page.mouse.move(box.x + box.width / 2, box.y + y);
      const tip = await this.page.innerText("#tip");
      if (words.every((word) => tip.includes(word))) return;
      seen.add(tip);
    }
    assert.fail(`no tooltip has ${words}, among ${[...seen].join("\n\n")}`);
  }
}
