// The pictures and the tables. tests/cli/html_jobs.rs describes the runs.

import assert from "node:assert/strict";

/** As WCAG defines it, from colours of three channels up to 255. */
function contrast(...colors) {
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const luminance = (color) =>
    [0.2126, 0.7152, 0.0722].reduce((sum, weight, at) => sum + weight * linear(color[at] / 255), 0);
  const [darker, lighter] = colors.map(luminance).sort((a, b) => a - b);
  return (lighter + 0.05) / (darker + 0.05);
}

/** The background of each, by way of a canvas, which knows every way to write a colour. */
const backgrounds = (locator) =>
  locator.evaluateAll((all) =>
    all.map((element) => {
      const brush = document.createElement("canvas").getContext("2d");
      brush.fillStyle = getComputedStyle(element).backgroundColor;
      brush.fillRect(0, 0, 1, 1);
      return [...brush.getImageData(0, 0, 1, 1).data];
    }),
  );

export const pictures = {
  /** In samples/uneven.c. */
  async flame(visit) {
    const { page } = visit;
    const frames = await page.$$eval("#flame .frames button", (all) =>
      all.map((frame) => ({ name: frame.ariaLabel, ...frame.getBoundingClientRect().toJSON() })),
    );
    const holds = (outer, inner) =>
      outer.bottom === inner.top && outer.left <= inner.left + 1 && outer.right >= inner.right - 1;
    const parentOf = (frame) => frames.find((other) => holds(other, frame));
    assert.ok(
      frames.every((frame) => frame.top === frames[0].top || parentOf(frame)),
      "each frame lies in another",
    );
    const culprit = frames.find(({ name }) => name === "refine_mesh");
    const barrier = frames.find(({ name }) => name === "OpenMP barrier");
    assert.match(parentOf(culprit).name, /OpenMP region/);
    assert.equal(parentOf(barrier), parentOf(culprit));

    const box = (name) => page.locator(`#flame [aria-label="${name}"]`).first();
    for (const { name } of frames.filter(({ width }) => width > 10)) {
      await box(name).hover();
      assert.ok(Number((await visit.text("#tip")).match(/in all \(([\d.]+)%/)[1]) <= 100, name);
    }
    await box("refine_mesh").hover();
    assert.match(await visit.text("#tip"), /made others wait for/);
    const redness = async (name) => (await backgrounds(box(name))).map(([red, , blue]) => red - blue)[0];
    assert.ok((await redness("refine_mesh")) > 100 && (await redness("OpenMP barrier")) < 50, "the costly is red");
    await page.uncheck("#by-cost");
    assert.ok((await redness("refine_mesh")) < 0, "work is blue to green");
    await box("refine_mesh").click();
    assert.ok((await box("refine_mesh").boundingBox()).width > 3 * culprit.width);
  },

  /** In tests/programs/lines.c. */
  async lines(visit, { hottest, second }) {
    const row = (place) => visit.page.locator("#lines tr", { hasText: place }).textContent();
    assert.match(await row(hottest), /100\.0%.*sink \+ 1;/);
    await visit.page.locator('#flame [aria-label="solve"]').click();
    assert.match(await row(second), /%.*sink \+ 2;/);
  },

  async waiting(visit, { ranks, late }) {
    const map = visit.page.locator("#waiting canvas");
    await map.scrollIntoViewIfNeeded();
    const { width, height } = await map.boundingBox();
    const cell = (rank, step) => ({ position: { x: ((step - 0.5) * width) / 5, y: ((rank + 0.5) * height) / ranks } });
    await map.hover(cell(late, 4));
    assert.match(await visit.text("#tip"), new RegExp(`rank ${late}\\s+waited 0 ns\\s+in step 3`));
    await map.hover(cell(3, 4));
    assert.match(await visit.text("#tip"), /rank 3\s+waited 9\.00 ms\s+in step 3/);
    await map.click(cell(50, 2));
    const { begin, end, length } = await visit.window();
    assert.ok(begin < 5e6 && end > 7e6 && length < 7e6 && (await visit.isInSight("rank 50 thread 0")));
  },

  async training(visit, { late, name }) {
    const { page } = visit;
    assert.match(await visit.text("#waiting"), /Waiting in each step/);
    await page.locator(`#flame [aria-label*="${name}"]`).first().hover();
    assert.match(await visit.text("#tip"), /made others wait/);
    await page.click("#verdict button");
    assert.match(await visit.text("#occurrence"), new RegExp(`rank ${late} .* is late, and rank [^${late}] .* waits`));
    await visit.hoverUntil(name, `rank ${late}`);
  },

  async devices(visit, { idle, span }) {
    await visit.page.locator("#devices .bar").first().hover();
    const reasons = [...(await visit.text("#tip")).matchAll(/idle: .*\(([\d.]+)%\)/g)];
    const share = reasons.reduce((sum, reason) => sum + Number(reason[1]), 0);
    assert.ok(Math.abs(share - (100 * idle) / span) < 0.2, `${share}% is idle`);
    assert.match(await visit.text("#devices"), /the host had not launched/);
  },

  async overlaps(visit, { kernels }) {
    await visit.page.setViewportSize({ width: 390, height: 730 });
    const sides = await visit.page.$$eval("#overlaps li", (all) =>
      all.filter((side) => side.scrollWidth <= side.clientWidth).map((side) => side.textContent),
    );
    assert.equal(sides.filter((text) => /advec_cell_kernel_x\d$/.test(text)).length, kernels);
    assert.match(await visit.text("#overlaps .scale"), /^0 ns\s*\d+ ns$/);
  },

  async contrast(visit) {
    const { page } = visit;
    for (const theme of ["light", "dark"]) {
      await visit.open(`theme=${theme}`);
      const [empty] = await backgrounds(page.locator("#messages .cell:not(.filled)").first());
      const contrasts = (await backgrounds(page.locator("#messages .filled"))).map((color) => contrast(color, empty));
      assert.ok(contrasts.length === 16 && Math.min(...contrasts) >= 3, `${theme}: ${contrasts}`);
      assert.ok(Math.max(...contrasts) > 2 * Math.min(...contrasts));
    }
    assert.match(await visit.text("#messages .scale"), /^0 B\s*80\.0 KiB$/);
  },

  async tables(visit) {
    const blame = await visit.table("blame");
    const heights = await blame("path").evaluateAll((all) => all.map((cell) => cell.offsetHeight));
    assert.ok(Math.max(...heights) < 45, `no row of the blame has over two lines: ${heights}`);
    assert.ok(!(await blame("path").allInnerTexts()).includes(""), "every row has a name");
    assert.match(await blame("worst end").first().innerText(), /^\d+\.\d{6} ms$/);

    const profile = await visit.table("profile");
    const indents = async () =>
      Object.fromEntries(
        await profile("path").evaluateAll((all) =>
          all.map((cell, at) => [cell.textContent, [at, parseInt(getComputedStyle(cell).paddingLeft)]]),
        ),
      );
    for (const head of ["samples", "self"]) {
      await visit.page.click(`#table-profile th :text-is('${head}')`);
      const { main, refine_mesh: culprit } = await indents();
      assert.ok(culprit[0] > main[0] && culprit[1] > main[1], "a callee is below its caller, and further in");
    }
  },

  async lateStart(visit) {
    const bars = await visit.page.$$eval("#threads .bar", (all) =>
      all.map(
        (bar) => [...bar.children].reduce((sum, part) => sum + part.getBoundingClientRect().width, 0) / bar.clientWidth,
      ),
    );
    assert.ok(bars.length === 2 && bars.every((filled) => Math.abs(filled - 1) < 0.01), `${bars}`);
    await visit.page.locator("#threads .bar").last().hover();
    assert.match(await visit.text("#tip"), /not yet started: 700 ns \(70\.0%\)/);
    assert.match(await visit.text("#threads"), /not yet started/);
  },
};
