// What every page must do. tests/cli/html.rs writes the pages, and gives what is true of each trace.

import assert from "node:assert/strict";

export const exactly = (nanos) => `${nanos.toLocaleString("en")} ns`;

async function zoomsAndPans(visit) {
  const { page } = visit;
  await page.click("#reset");
  const [whole, picture, box] = [await visit.window(), await visit.pixels(), await visit.plot()];
  const [x, y] = [box.x + box.width / 4, box.y + 30];
  await page.mouse.move(x, y);
  await page.mouse.wheel(0, -400);
  await page.waitForFunction(
    (end) => !document.getElementById("command").textContent.includes(end),
    `--end ${whole.end}ns`,
  );
  const zoomed = await visit.window();
  assert.ok(zoomed.length < whole.length / 2);
  const drift = zoomed.begin + zoomed.length / 4 - (whole.begin + whole.length / 4);
  assert.ok(Math.abs(drift) < whole.length / 200, "the time under the pointer stays there");

  await page.mouse.down();
  await page.mouse.move(x - box.width / 8, y);
  await page.mouse.up();
  const dragged = await visit.window();
  assert.ok(Math.abs(dragged.begin - zoomed.begin - zoomed.length / 8) < zoomed.length / 100);
  await page.keyboard.press("ArrowRight");
  assert.ok((await visit.window()).begin > dragged.begin);
  await page.keyboard.press("+");
  assert.ok((await visit.window()).length < 0.7 * dragged.length);
  assert.ok((await visit.pixels()) !== picture, "the zoomed view is drawn");
  await page.keyboard.press("0");
  assert.deepEqual(await visit.window(), whole);
}

async function searches(visit, name, count) {
  await visit.page.fill("#search", "no such state");
  assert.equal(await visit.text("#found"), "no match");
  const dimmed = await visit.pixels();
  await visit.page.fill("#search", name.toUpperCase());
  assert.match(await visit.text("#found"), new RegExp(`^${count.toLocaleString("en")} match`));
  assert.ok((await visit.pixels()) !== dimmed, "the matches stand out");
}

export const basics = {
  async sample(visit, { name, count, start, nanos, pictures }) {
    const { page } = visit;
    assert.match(await visit.text("#verdict"), /efficient/);
    assert.ok(await page.isHidden("#summarised"));
    assert.deepEqual(await page.$$eval("#pictures section", (all) => all.map((section) => section.id)), pictures);
    await searches(visit, name, count);
    await visit.find(name);
    const { begin, end } = await visit.window();
    assert.ok(begin <= start && start + nanos <= end);
    await visit.hoverUntil(name, exactly(nanos));
    await page.fill("#search", "");
    await zoomsAndPans(visit);

    const plain = await visit.pixels();
    await page.check("#show-path");
    assert.ok((await visit.pixels()) !== plain, "the critical path is drawn");

    const counts = () =>
      page.$$eval("#table-states td:nth-child(3)", (cells) => cells.map((cell) => Number(cell.title)));
    const ascending = (await counts()).sort((a, b) => a - b);
    await page.click("#table-states th:nth-child(3)");
    assert.deepEqual(await counts(), [...ascending].reverse());
    await page.click("#table-states th:nth-child(3)");
    assert.deepEqual(await counts(), ascending);

    const background = () => page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
    const light = await background();
    await page.click("#theme");
    assert.notEqual(await background(), light);
  },

  async large(visit, { rare, nanos, ranks, slowRank }) {
    assert.match(await visit.text("#summarised"), new RegExp(`shorter than .* 256 of ${ranks} rows`));
    assert.match(await visit.text("#names"), new RegExp(`\\b${slowRank} thread`));
    assert.match(await visit.text("#threads"), new RegExp(`\\b${slowRank} thread`));
    await visit.hoverUntil("What begins in", "step", "times");
    await searches(visit, rare, 1);
    await visit.find(rare);
    await visit.hoverUntil(rare, exactly(nanos));
    await zoomsAndPans(visit);
  },

  async messages(visit, { ranks }) {
    assert.match(await visit.text("#messages"), /2 ranks to a cell/);
    assert.equal(await visit.page.locator("#messages .cell").count(), (ranks / 2) ** 2);
    await visit.page.locator("#messages .cell").first().hover();
    assert.match(await visit.text("#tip"), /1\.00 KiB, 1 message; the most from 0 to 1/);
  },

  async hostile(visit, { name }) {
    const { page } = visit;
    await visit.find(name);
    await visit.hoverUntil(name);
    for (const place of ["#legend", "#flame", "#table-states"])
      assert.ok((await visit.text(place)).includes(name), place);
    for (const summary of await page.locator("details:not([open]) summary").elementHandles()) await summary.click();
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.locator("script").count(), 3);
  },

  async empty(visit) {
    assert.match(await visit.text("#verdict"), /nothing to explain/);
    await visit.page.keyboard.press("+");
    assert.equal((await visit.window()).begin, 0);
    await visit.page.emulateMedia({ colorScheme: "dark" });
    await visit.page.waitForSelector("html.dark");
  },
};
