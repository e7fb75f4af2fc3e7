// What the replay gives: expected gains, the critical path, and what-ifs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import * as format from "../src/format.ts";
import { cells, DATA, go, region, report, testBoth } from "./pages.ts";
import { details, gputap, oneFile, SAMPLES, served, showKernel, tab } from "./pages.ts";
import { drawn, GPUTAP } from "./viewer.ts";

const SYNC = `${DATA}/findings/sync-stall.slow.gputap`;
const LAUNCHES = `${DATA}/decode.gputap`;

testBoth("a finding has its expected gain beside its bound", LAUNCHES, async (page) => {
  const { gain_share = 0, expected_share } = report(LAUNCHES).findings[0] ?? {};
  assert.ok(expected_share && expected_share < gain_share - 0.1);
  assert.equal(
    await page.locator(".gain").first().textContent(),
    `up to${format.share(gain_share)}expected ${format.share(expected_share)}`,
  );
});

testBoth(
  "a compiled kernel tells what it fused",
  `${DATA}/compiled/training.gputap`,
  async (page) => {
    await go(page, "efficiency");
    const row = region(page, "Compiled kernels").locator("tr", {
      hasText: "triton_poi_fused_gelu_view_1",
    });
    assert.match(await row.innerText(), /aten\.view, aten\.gelu\s+32768x4096 bf16/);
  },
);

testBoth(
  "no gain is expected where the replay is withheld",
  `${DATA}/shared-gpu.gputap`,
  async (page) => {
    await page.locator(".gain").first().waitFor();
    assert.doesNotMatch(await page.locator("main").innerText(), /expected/i);
  },
);

testBoth("a withheld path is not shown", `${DATA}/shared-gpu.gputap`, async (page) => {
  await region(page, "Critical path")
    .getByText(/^Unknown: replayed with no change/)
    .waitFor();
  await go(page, "timeline?path=1");
  await page.getByText(/^The critical path is unknown: replayed/).waitFor();
  assert.equal(await underlined(page, "Stream"), 0);
});

/** The share of the view's width along which a track has the path's line. */
async function underlined(page: Page, track: string): Promise<number> {
  await drawn(page);
  const label = await page.locator(".label", { hasText: track }).first().boundingBox();
  assert.ok(label);
  return page.locator("canvas.tracks").evaluate((canvas: HTMLCanvasElement, bottom) => {
    const y = bottom - canvas.getBoundingClientRect().top - 3;
    const pixels = canvas.getContext("2d")?.getImageData(0, y, canvas.width, 1).data ?? [];
    // The line is red on a grey ground, with this much more red than green where it is solid.
    const SOLID = 0xbb - 0x33;
    let sum = 0;
    for (let i = 0; i < pixels.length; i += 4)
      sum += Math.max(0, (pixels[i] ?? 0) - (pixels[i + 1] ?? 0));
    return sum / SOLID / canvas.width;
  }, label.y + label.height);
}

testBoth("the critical path is a table, and is lit on the timeline", SYNC, async (page) => {
  const { parts, lines } = report(SYNC).critical_path;
  const tables = region(page, "Critical path").locator(".table");
  const times = (row: (typeof parts)[0]) => [format.duration(row.step_ns), format.share(row.share)];
  const [byPart, byPlace] = [await cells(tables.first()), await cells(tables.last())];
  assert.deepEqual(
    byPart.map((row) => row.slice(2, 4)),
    parts.map(times),
  );
  assert.deepEqual(byPart[1]?.slice(0, 2), ["host code", "host"]);
  assert.deepEqual(
    byPlace.map(([place, , time, share]) => [place, time, share]),
    lines.slice(0, 8).map((row) => [format.site(row), ...times(row)]),
  );

  await page.getByRole("link", { name: "Light it on the timeline" }).click();
  await page.getByText(/^The critical path is lit/).waitFor();
  // The steps are alike, so the two in view have about the shares of all.
  const onHost = parts.reduce((sum, part) => sum + (part.on_host ? part.share : 0), 0);
  for (const [track, share] of [
    ["Stream", 1 - onHost],
    ["CUDA", onHost],
  ] as const) {
    const lit = await underlined(page, track);
    assert.ok(Math.abs(lit - share) < 0.05, `${track}: ${lit} is lit, not ${share}`);
  }
  await page.getByRole("button", { name: "Critical path" }).click();
  assert.equal(await underlined(page, "Stream"), 0);
  assert.doesNotMatch(page.url(), /path=/);
});

testBoth(
  "the path's link leads to the rank that it runs on",
  `${DATA}/cases/late-rank.gputap`,
  async (page) => {
    await region(page, "Critical path")
      .getByText(/^It runs 9\d\.\d% on rank 1/)
      .waitFor();
    // Rank 0 has one step more.
    await page.getByText("What decided when 44 steps ended").waitFor();
    await page.getByRole("link", { name: "Light it on the timeline" }).click();
    await page.getByText(/^The critical path is lit/).waitFor();
    // Only that rank's thread is open, and its stalls are most of the path.
    assert.ok((await underlined(page, "Host state")) > 0.5);
  },
);

const words = (text: string) => text.trim().split(/\s+/).join(" ");

/** The dialog's answer. In a one-file report, that is what its command prints in a shell. */
async function answer(page: Page): Promise<string> {
  const body = region(page, "What if").locator(".answer");
  const text = await body.locator("pre").innerText();
  if (!page.url().startsWith("file:"))
    return words(`${await body.locator("h3").innerText()} ${text}`);
  const env = { PATH: dirname(GPUTAP) };
  return words(execFileSync("/bin/bash", ["--norc", "-c", text], { env, encoding: "utf8" }));
}

const whatIf = (...change: string[]) => words(gputap("whatif", SYNC, ...change));

testBoth("a what-if for the selected kernel or its line is gputap whatif's", SYNC, async (page) => {
  const { name = "", file, line } = report(SYNC).kernels[0] ?? {};
  await showKernel(page, name);
  await details(page).getByRole("button", { name: "What if this kernel…" }).click();
  assert.equal(await answer(page), whatIf("--faster", `kernel:${name}=2x`));
  assert.match(await answer(page), /^Median step: .* less/);
  await page.getByRole("combobox", { name: "Change" }).selectOption("taken away");
  assert.equal(await answer(page), whatIf("--without", `kernel:${name}`));
  // This closes the dialog, and leaves the selection.
  await page.keyboard.press("Escape");
  await details(page).getByRole("button", { name: "What if its line…" }).click();
  assert.equal(await answer(page), whatIf("--faster", `line:${file}:${line}=2x`));
});

testBoth("rows of the critical path, and lines, have a what-if", SYNC, async (page) => {
  const { critical_path, lines } = report(SYNC);
  const onHost = critical_path.lines.find(({ part }) => part === "host");
  const places = region(page, "Critical path").locator(".table").last();
  await places.locator("tr", { hasText: "host code" }).first().getByRole("button").click();
  assert.equal(
    await answer(page),
    whatIf("--faster", `host@line:${onHost?.file}:${onHost?.line}=2x`),
  );
  await page.getByRole("button", { name: "Close" }).click();
  await tab(page, "Efficiency");
  await region(page, "Lines").getByRole("button", { name: "What if…" }).first().click();
  assert.equal(
    await answer(page),
    whatIf("--faster", `line:${lines[0]?.file}:${lines[0]?.line}=2x`),
  );
});

test("a what-if that matches nothing says so", async (t) => {
  const page = await served(t, SYNC);
  await page.getByRole("button", { name: "What if…" }).first().click();
  await page.getByRole("textbox", { name: "Match" }).fill("<b>absent</b>");
  await page.keyboard.press("Enter");
  await page.getByText("Nothing in the replayed steps matches '<b>absent</b>'").waitFor();
});

test("the command of a one-file report keeps names whole, and the export's options", async (t) => {
  const name = "it's $(echo k) `echo k` \\ ! <T>=1 \u001b[201~\u0003";
  const file = `${SAMPLES}/it's $HOME\n.json`;
  const sample = readFileSync(`${SAMPLES}/runs-ahead.json`, "utf8");
  writeFileSync(
    file,
    sample.replaceAll('"work"', () => JSON.stringify(name)),
  );
  const page = await oneFile(t, file, "--comm", "echo k");
  await tab(page, "Kernels");
  await page.locator("button.name").click();
  await page.getByRole("button", { name: "What if…" }).click();
  assert.doesNotMatch(await page.locator("pre").innerText(), /\p{C}/u);
  const expected = gputap("whatif", file, "--comm", "echo k", "--faster", `kernel:${name}=2x`);
  assert.match(expected, /communication/);
  assert.equal(await answer(page), words(expected));
});
