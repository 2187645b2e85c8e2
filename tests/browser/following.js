// Going from one thing to the next: jumps, searches and history. tests/cli/html_jobs.rs and view.rs describe the runs.

import assert from "node:assert/strict";

/** Clicks where the pointer is, and waits for the page to say where that has led. */
async function follow(visit, words) {
  await visit.page.mouse.down();
  await visit.page.mouse.up();
  await visit.page.waitForSelector(`#jumped:has-text("${words}")`);
}

export const following = {
  async release(visit, { wait, call, waiter, late }) {
    const { page } = visit;
    await visit.open(`begin=${wait[0]}&end=${wait[1]}&top=0`);
    const before = await visit.window();
    await visit.hoverUntil(call, waiter);
    await page.waitForSelector(`#tip:has-text("The wait was ended by ${late}")`);
    await follow(visit, late);
    assert.ok(await visit.isInSight(late));
    await page.click("#jumped button");
    await page.waitForSelector("#jumped", { state: "hidden" });
    assert.deepEqual(await visit.window(), before);
  },

  /** The kernel is found by a part of its name that is too deep in its template arguments to be shown. */
  async launch(visit, { kernel, call, caller }) {
    const { page } = visit;
    // The first ones were launched before the trace began.
    await visit.open("begin=100000000&end=100001000");
    await visit.find(kernel);
    await page.waitForFunction(() => !document.getElementById("found").textContent.includes("Enter"));
    const atKernel = await visit.window();
    await visit.hoverUntil("device_kernel");
    await page.waitForSelector(`#tip:has-text("Launched by"):has-text("${caller}")`);
    await follow(visit, "Launched by");
    await visit.hoverUntil(`${call}\n`, "runtime");
    await page.waitForSelector('#tip:has-text("Its command ran on")');
    await follow(visit, "Its command ran on");
    assert.deepEqual(await visit.window(), atKernel);
  },

  async ties(visit, { name, count }) {
    const { page } = visit;
    await page.fill("#search", name);
    const stop = async (key) => {
      await page.$eval("#found", (found) => (found.textContent = ""));
      await page.press("#search", key);
      await page.waitForSelector("#found:not(:empty)");
      return (await visit.window()).begin;
    };
    const stops = [];
    for (let presses = 0; presses <= count; presses++) stops.push(await stop("Enter"));
    // All but the last start at one instant, and then the search begins again.
    assert.deepEqual(
      stops.map((begin) => begin === stops[0]),
      [...Array(count - 1).fill(true), false, true],
    );
  },

  async searchFromHere(visit, { name, here, next }) {
    await visit.open(`begin=${here}&end=${here + 1000}`);
    await visit.find(name);
    await visit.page.waitForFunction(() => !document.getElementById("found").textContent.includes("Enter"));
    const { begin, end } = await visit.window();
    assert.ok(begin <= next && next <= end, `${begin} to ${end}`);
  },

  async manners(visit) {
    const { page } = visit;
    const whole = await visit.window();
    await page.uncheck("#show-arrows");
    await page.fill("#search", "m");
    assert.ok(!(await page.isChecked("#show-arrows")), "typing leaves the arrows off");
    await page.fill("#search", "");

    await page.focus("#plot");
    await page.keyboard.press("+");
    assert.ok((await visit.window()).length < whole.length);
    await page.evaluate(() => new Promise((done) => (addEventListener("popstate", () => done()), history.back())));
    assert.deepEqual(await visit.window(), whole);

    await page.evaluate(() => (navigator.clipboard.writeText = async (text) => (document.title = text)));
    await page.keyboard.press("+");
    await visit.drawn();
    await page.click("#link");
    assert.match(await visit.text("#found"), /copied/);
    assert.match(await page.title(), /report\.html#begin=\d+&end=\d+/);
  },

  async stalled(visit) {
    const { page } = visit;
    await visit.drawn();
    await page.evaluate(() => {
      const real = fetch;
      window.fetch = (_, { signal }) => {
        window.fetch = real;
        return new Promise((_, refuse) => signal.addEventListener("abort", refuse));
      };
    });
    await page.click("#zoom-in");
    await page.waitForSelector('#trouble:has-text("has not answered")');
    await page.click("#trouble button");
    await page.waitForSelector("#trouble", { state: "hidden" });
  },

  /** Each of these moments is on the path in one row, and the other is veiled. */
  async exactPath(visit, { moments }) {
    for (const [time, row] of moments) {
      await visit.open(`begin=${time}&end=${time + 10}&path=on`);
      const height = await visit.page.$eval("#names > div", (name) => name.offsetHeight);
      const isOnPath = async (other) => (await visit.colors(300, other * height + 1)).join() === "196,22,140,255";
      assert.deepEqual([await isOnPath(row), await isOnPath(1 - row)], [true, false], `at ${time}`);
    }
  },

  async folded(visit, { command, count }) {
    const names = await visit.page.locator("#names > div").allInnerTexts();
    assert.ok(names.length < 10 && names.includes("short-lived processes"), `${names}`);
    // One that is a cause at its worst keeps a row of its own.
    const apart = names.filter((name) => name.includes(`(${command})`)).length;
    assert.ok(names.includes(`${command}: ${count - apart} threads in turn`), `${names}`);
    await visit.find("nanosleep");
    await visit.hoverUntil("nanosleep", `(${command}) thread 0`);
  },

  async wideMap(visit, { late }) {
    const { page } = visit;
    await page.setViewportSize({ width: 390, height: 730 });
    await page.click(`#waiting button:has-text("rank ${late}")`);
    assert.ok(await visit.isInSight(`rank ${late} thread 0`));
    await page.focus("#waiting canvas");
    await page.keyboard.press("ArrowDown");
    assert.ok(await page.isVisible("#waiting .cursor"));
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page fits its width");
  },
};
