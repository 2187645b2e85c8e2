// Everyday jobs in the timeline. tests/cli/html_jobs.rs and view.rs describe the runs.

import assert from "node:assert/strict";
import { exactly } from "./basics.js";

const threadOf = (rank) => `rank ${rank} thread 0`;

export const jobs = {
  async cause(visit, { late, wait }) {
    const { page } = visit;
    assert.equal(await page.$eval("main > :first-child", (section) => section.id), "verdict");
    await page.click("#verdict button");
    const [first, second] = await page.locator("#names > div").allInnerTexts();
    assert.equal(first, threadOf(late));
    assert.match(await visit.text("#occurrence"), new RegExp(`${first} is late, and ${second} waits`));
    assert.ok((await visit.isInSight(first)) && (await visit.isInSight(second)));
    const { begin, end, length } = await visit.window();
    assert.ok(begin <= wait[0] && wait[1] <= end && length < 2.3 * (wait[1] - wait[0]), `${begin} to ${end}`);
    await visit.hoverUntil("MPI_Barrier", "9.00 ms", second);
    await page.click("#occurrence button");
    assert.equal(await page.innerText("#names > :first-child"), threadOf(0));
  },

  async sampled(visit, { name }) {
    await visit.find(name);
    await visit.hoverUntil(name, "sampled stacks", "called from", "thread 1");
  },

  async stepping(visit, { name, count }) {
    const { page } = visit;
    await page.click(`#legend button[title="${name}"]`);
    await page.keyboard.press("Enter");
    assert.equal(await visit.text("#found"), `1 of ${count}`);
    // The ranks that are on time reach the first barrier together, and so match in their order.
    for (let rank = 1; rank < 30; rank++) {
      await page.keyboard.press("Enter");
      assert.ok(await visit.isInSight(threadOf(rank)), threadOf(rank));
    }
    await page.click("#next");
    assert.equal(await visit.text("#found"), `31 of ${count}`);
    await page.click("#previous");
    assert.equal(await visit.text("#found"), `30 of ${count}`);
  },

  async window(visit, { messages }) {
    assert.match(await visit.text("#size"), /states in the 4\.50 ms from 10\.50 ms to 15\.00 ms.*The whole run has/);
    await visit.hoverUntil("MPI_Barrier", "at least 4.00 ms", "cut by the edge");
    const withArrows = await visit.pixels();
    await visit.page.uncheck("#show-arrows");
    assert.ok((await visit.pixels()) !== withArrows, "the messages that cross the edge are drawn");
    await visit.page.fill("#search", "message");
    assert.match(await visit.text("#found"), new RegExp(`^${messages} matches`));
    assert.match(await visit.page.textContent("#timeline-data"), /"4\.00 KiB"/, "a cut message keeps its size");
  },

  async keyboard(visit) {
    const { page } = visit;
    const focusIsIn = (selector) =>
      page.evaluate((within) => document.activeElement.closest(within) !== null, selector);
    const tabTo = async (selector) => {
      for (let presses = 0; presses < 60 && !(await focusIsIn(selector)); presses++) await page.keyboard.press("Tab");
      assert.ok(await focusIsIn(selector), `Tab reaches ${selector}`);
    };
    await tabTo("#plot");
    await page.keyboard.press("+");
    const zoomed = await visit.window();
    await tabTo("#waiting canvas");
    await page.keyboard.press("ArrowRight");
    assert.match(await visit.text("#tip"), /in step 1/);
    await tabTo("#flame .frames");
    const first = await visit.text("#tip");
    await page.keyboard.press("ArrowDown");
    assert.match(first, /in all/);
    assert.notEqual(await visit.text("#tip"), first);

    await page.setViewportSize({ width: 480, height: 730 });
    await tabTo("#table-states .sheet");
    await page.keyboard.press("ArrowRight");
    await page.waitForFunction(() => document.querySelector("#table-states .sheet").scrollLeft > 0);
    assert.deepEqual(await visit.window(), zoomed);
  },

  async leftOut(visit, { idlest }) {
    const { page } = visit;
    const column = await visit.table("thread_time");
    await page.click("#table-thread_time th :text-is('useful')");
    await page.click("#table-thread_time th[aria-sort]");
    assert.equal(await column("thread").first().innerText(), String(idlest));

    const names = await page.$$eval("#names > div", (all) => all.map((name) => name.title));
    const absent = [...Array(1000).keys()].findLast(
      (thread) => !names.some((name) => name.includes(`thread ${thread}`)),
    );
    for (const text of [`task ${absent};`, `thread ${absent}`]) {
      await page.fill("#search", text);
      assert.match(await visit.text("#found"), /left out of this file; tracemill view has all/, text);
    }
  },

  async causeLeftOut(visit, { late }) {
    await visit.page.click("#verdict button");
    assert.match(await visit.text("#occurrence"), new RegExp(`leaves out ${threadOf(late)}`));
  },

  async address(visit) {
    const { page } = visit;
    const state = async () => ({
      window: await visit.window(),
      pixels: await visit.pixels(),
      search: await page.inputValue("#search"),
      path: await page.isChecked("#show-path"),
      theme: await page.getAttribute("html", "class"),
    });
    await visit.hoverUntil("MPI_Barrier", "9.00 ms");
    await page.keyboard.press("+");
    for (let presses = 0; presses < 3; presses++) await page.keyboard.press("ArrowLeft");
    assert.doesNotMatch(await visit.text("#tip"), /9\.00 ms/, "the tooltip follows the view");

    await page.check("#show-path");
    await page.click("#theme");
    await page.fill("#search", "barrier");
    const before = await state();
    const same = async (what) => assert.ok(JSON.stringify(await state()) === JSON.stringify(before), what);
    const link = await page.getAttribute("#link", "href");
    await page.click("#verdict button");
    assert.notDeepEqual(await visit.window(), before.window);
    await page.evaluate(() => new Promise((done) => (addEventListener("popstate", () => done()), history.back())));
    await same("Back within the page");
    await page.reload();
    await same("a reload");
    // Playwright never hears that Firefox has brought a page back from its cache.
    if (visit.browserName !== "firefox") {
      await page.goto("about:blank");
      await page.goBack();
      await same("Back from another page");
    }
    await visit.open(link.slice(1));
    await same("the link");
  },

  async searchCounter(visit, { name }) {
    await visit.find(name);
    assert.ok((await visit.page.locator("#names .counter.match").allInnerTexts()).includes(name));
    assert.ok(!(await visit.page.locator("#names > div").allInnerTexts()).includes(""), "every row has a name");
  },

  async searchRowsAndArrows(visit, { messages }) {
    await visit.find("  rank 2 ");
    assert.equal(await visit.text("#found"), threadOf(2));
    await visit.find("message");
    assert.equal(await visit.text("#found"), `1 of ${messages}`);
  },

  async overlays(visit) {
    const { page } = visit;
    assert.match(await visit.text("#covered"), /covers the time from 1\.0 ms/);
    const { width } = await visit.plot();
    const edge = (width * 1e6) / (await visit.window()).length;
    const accent = [0x0b, 0x62, 0xc4, 255];
    assert.deepEqual(await visit.colors(Math.round(edge), 1), accent);

    // Here the first messages leave, and cross the name at the left of each receive.
    await visit.open("begin=1004000&end=1900000");
    const rowHeight = await page.$eval("#names > div", (name) => name.offsetHeight);
    const laneTops = [0, 1, 2, 3].flatMap((row) => [3, 21].map((top) => row * rowHeight + top));
    const names = async () => (await Promise.all(laneTops.map((top) => visit.colors(6, top, 24, 17)))).join();
    const [withArrows, picture] = [await names(), await visit.pixels()];
    await page.uncheck("#show-arrows");
    assert.ok((await visit.pixels()) !== picture && (await names()) === withArrows, "no arrow crosses a name");
  },

  async nesting(visit) {
    const { page } = visit;
    assert.notDeepEqual(await visit.colors(400, 10), await visit.colors(400, 28));
    const colors = await page.$$eval('#flame [aria-label="walk"]', (all) => all.map((frame) => frame.style.background));
    assert.equal(new Set(colors).size, 2);
    const column = await visit.table("states");
    await page.click("#table-states th:first-child");
    assert.deepEqual(await column("state").allInnerTexts(), ["0x9f", "0xa0", "0x100", "walk"]);
  },

  async twoInSlice(visit) {
    assert.match(await visit.text("#summarised"), /shorter than/);
    await visit.find("checkpoint");
    for (const place of ["1 of 2", "2 of 2"]) {
      assert.equal(await visit.text("#found"), place);
      await visit.hoverUntil("checkpoint", "8 ns, work");
      await visit.page.click("#next");
    }
  },

  async served(visit, { ranks }) {
    const { page } = visit;
    assert.ok(await page.isHidden("#summarised"));
    assert.equal(await page.locator("#names > div").count(), ranks);
    await visit.hoverUntil("step");
    await visit.find("checkpoint");
    for (const [rank, index, button] of [
      [151, 700, "#next"],
      [20, 900, "#previous"],
      [151, 700, "#next"],
    ]) {
      await page.waitForSelector(`#found:has-text("${threadOf(rank)}")`);
      assert.ok(await visit.isInSight(threadOf(rank)));
      await visit.hoverUntil("checkpoint", exactly(5000 + rank + index));
      await page.click(button);
    }
    await visit.open("begin=4320000&end=4324000&top=99999");
    await visit.hoverUntil("step", threadOf(ranks - 1), exactly(5000 + ranks - 1 + 432));
  },
};
