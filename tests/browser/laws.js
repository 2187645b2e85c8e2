// What holds for the page of any run. tests/cli/html_laws.rs writes the pages, and sums the tables of the same runs.

import assert from "node:assert/strict";

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const embedded = (page, id) => page.$eval(`#${id}-data`, (script) => JSON.parse(script.textContent));

/** The labels of what a row has between two times. */
function labelsWithin(timeline, row, begin, end) {
  return timeline.rows[row].lanes.flatMap(({ marks }) => {
    const numbers = JSON.parse(`[${marks}]`);
    const found = [];
    for (let at = 0, start = 0; at < numbers.length; at += 5) {
      start += numbers[at];
      if (start < end && start + numbers[at + 1] > begin) found.push(timeline.labels[numbers[at + 2]]);
    }
    return found;
  });
}

async function worstOccurrencesShowTheirFunctions(visit, report, timeline) {
  const occurrences = report.verdict.causes.map(({ worst }) => worst).filter(Boolean);
  for (const [index, { late, name, begin, end }] of occurrences.entries()) {
    await visit.page.locator("#verdict button").nth(index).click();
    const window = await visit.window();
    assert.ok(
      window.begin <= Math.max(begin, timeline.begin) && Math.min(end, timeline.end) <= window.end,
      "the outline is in sight",
    );
    const row = timeline.names.findIndex((other) => other.name === late);
    if (row < 0) {
      assert.ok((await visit.text("#occurrence")).includes(`leaves out ${late}`), "a filter hides the late row");
      continue;
    }
    assert.equal(await visit.page.getAttribute("#names .first", "title"), late);
    const labels = labelsWithin(timeline, row, begin, end);
    const isNamed = (label) => label.name === name || label.callers.includes(name);
    assert.ok(name === null || labels.some(isNamed), `${name} is not among ${labels.map((label) => label.name)}`);
  }
  return occurrences.length;
}

function picturesSumToTheirTables({ waiting, idleCores, threads, devices, flame, lines, messages, overlaps }, tables) {
  const inMap = sum(waiting?.rows.flatMap(({ waits }) => waits) ?? []) + (waiting?.withinRanks ?? 0);
  const idle = sum(idleCores?.stretches.map((stretch) => stretch[2]) ?? []);
  assert.equal(inMap + idle, tables.waitInSteps ?? tables.wait, "the map of waiting and the idle cores");
  for (const { steps, begin, end } of waiting?.columns ?? []) assert.ok(begin < end, `steps ${steps} take time`);

  const parts = (bars, ...indices) => indices.map((index) => sum(bars.map(({ times }) => times[index])));
  if (threads && threads.count === threads.bars.length) {
    assert.deepEqual(parts(threads.bars, 1, 2, 3, 4, 5), tables.threads, "time by thread");
  }
  assert.deepEqual(parts(devices?.bars ?? [], 0, 3, 4, 5, 6), tables.devices, "the GPUs");
  if (flame) {
    const outermost = flame.frames.filter(([, , depth]) => depth === 0);
    assert.equal(sum(outermost.map((frame) => frame[7])) + flame.elsewhere, tables.delays, "the flame graph's costs");
    const calls = outermost.filter(([name]) => name !== "(outside any traced call)");
    const isWhole = flame.frames.length >= flame.count;
    if (isWhole) assert.equal(sum(calls.map((frame) => frame[3])), tables.profile, "the flame graph's times");
  }
  if (!lines || lines.count === lines.functions.length) {
    assert.equal(sum(lines?.functions.map(({ time }) => time) ?? []), tables.lines, "the lines");
  }
  const weights = (matrix, counts) => sum(matrix?.cells.filter(counts).map((cell) => cell[2]) ?? []);
  if (!messages?.note) assert.equal(weights(messages, Boolean), tables.messages, "the messages");
  const isUpper = ([row, column]) => row <= column;
  if (!overlaps?.note) assert.equal(weights(overlaps, isUpper), tables.overlaps, "the overlaps");
}

async function barsAreDrawnToScale(page, id, data) {
  const drawn = await page.$$eval(`#${id} .bar`, (bars) =>
    bars.map((bar) => [...bar.children].map((part) => part.getBoundingClientRect().width / bar.clientWidth)),
  );
  for (const [index, { name, times }] of (data?.bars ?? []).entries()) {
    const shares = times.filter((time) => time > 0).map((time) => time / sum(times));
    assert.ok(
      shares.every((share, part) => Math.abs(share - drawn[index][part]) < 0.01),
      `${name}: ${drawn[index]}`,
    );
  }
}

export const laws = {
  async laws(visit, runs) {
    const breaches = [];
    for (const [index, { run, tables, fewestOccurrences }] of runs.entries()) {
      await visit.page.goto(`${visit.url}-${index}.html`);
      const [report, timeline] = [await embedded(visit.page, "report"), await embedded(visit.page, "timeline")];
      try {
        picturesSumToTheirTables(report, tables);
        await barsAreDrawnToScale(visit.page, "threads", report.threads);
        await barsAreDrawnToScale(visit.page, "devices", report.devices);
        assert.ok(
          (await worstOccurrencesShowTheirFunctions(visit, report, timeline)) >= fewestOccurrences,
          "a cause has no worst",
        );
      } catch (error) {
        breaches.push(`${run}: ${error.message.slice(0, 400)}`);
      }
    }
    assert.deepEqual(breaches, []);
  },
};
