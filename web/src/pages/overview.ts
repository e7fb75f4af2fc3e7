import type { Meta, Summary } from "../data/api.ts";
import type { Process, Report } from "../data/report.ts";
import { type Child, fill, h } from "../dom.ts";
import * as format from "../format.ts";
import { link } from "../route.ts";
import { card, emptyState, estimateNote, factList, findingItem, isStandstill } from "../widgets.ts";
import { type PageContext, partNotice, splitBar, swatch } from "../widgets.ts";
import { criticalPath } from "./critical_path.ts";
import { incidents, onlyStandsStill, standstill } from "./hangs.ts";
import { stepKinds } from "./step_kinds.ts";
import { stepTimes } from "./steps.ts";

/** As in the text report, only where it differs by more than the prediction's error. */
function untracedStep({ steps: { untraced_ns, median_ns } }: Report): Child {
  return (
    !!untraced_ns && !!median_ns && untraced_ns <= 0.97 * median_ns && format.duration(untraced_ns)
  );
}

function headline({ report, headline, busy_ns, total_ns, from_outside }: Summary): HTMLElement {
  const { median_ns: step } = report.steps.on_gpu;
  const { peak, pools } = report.memory;
  const isGrowth = peak && pools[peak.pool]?.is_growth;
  const kernels = report.gpus.reduce((sum, gpu) => sum + gpu.kernel_count, 0);
  const all: [string, Child][] = [
    ["GPU busy", total_ns > 0 && !report.standstill && format.share(busy_ns / total_ns)],
    ["Median step", step !== null && format.duration(step)],
    ["Without gputap, about", untracedStep(report)],
    ["Length", format.duration(report.duration_ns)],
    ["Kernels", kernels > 0 && format.count(kernels)],
    [
      isGrowth ? "Growth of GPU memory" : "Peak GPU memory",
      peak && h("a", { href: link("memory") }, format.bytes(peak.allocated_bytes)),
    ],
  ];
  const tiles = all.map(
    ([label, value]) => value && h("div", {}, h("span", {}, label), h("b", {}, value)),
  );
  return h(
    "section.card.headline",
    { ariaLabel: "Headline" },
    h("h2", {}, headline),
    h("div.figures", {}, tiles),
    from_outside && !onlyStandsStill(report) && estimateNote(),
  );
}

function findings({ report, headroom }: Summary): HTMLElement {
  const items = report.findings.map((finding, i) =>
    findingItem(
      finding,
      link("timeline", { finding: i }),
      isStandstill(finding) && standstill(report),
    ),
  );
  const together = report.findings_together;
  if (items.length) {
    const note = report.findings.some(({ expected_share }) => expected_share !== null)
      ? "Bounds are shares of the GPU's time. Expected gains come from a replay without the cause"
      : "Gains are upper bounds, as shares of the GPU's time";
    return card(
      "Findings",
      !report.findings.every(isStandstill) && note,
      headroom && h("p", {}, `Nothing large was found to fix. ${headroom}`),
      h("ol", {}, items),
      together &&
        h(
          "p",
          {},
          `Fixing ${together.ids.join(", ")} together is expected to gain ${format.share(together.expected_share)}.`,
        ),
    );
  }
  const more = h("a", { href: link("efficiency") }, "See where the GPU's time goes.");
  return card(
    "Findings",
    null,
    report.gpus.length
      ? emptyState("No rule found time to save", headroom, " ", more)
      : emptyState("This capture holds no GPU work", "The timeline shows what the host did."),
  );
}

function timeSplit({ report, parts, total_ns }: Summary): Child {
  const all = Object.entries(parts)
    .map(([part, { time }]): [string, number] => [part, time])
    .filter(([, time]) => time > 0);
  const row = ([part, time]: [string, number]) =>
    h(
      "tr",
      {},
      h("td.wide", {}, swatch(part), format.sentence(parts[part]?.label ?? part)),
      h("td.number.muted", {}, format.duration(time / report.gpus.length)),
      h("td.number", {}, format.share(time / total_ns)),
    );
  const note =
    report.gpus.length > 1 && h("a", { href: link("ranks") }, `Mean of ${report.gpus.length} GPUs`);
  return (
    total_ns > 0 &&
    card("Where the time went", note, splitBar(all, parts), h("table.plain", {}, all.map(row)))
  );
}

/** Keys such as "library.torch" and "library.nccl" share a row. */
function properties({ properties: all }: Process): [string, string][] {
  const rows = new Map<string, string[]>();
  for (const [key, value] of Object.entries(all)) {
    const [, topic = key, detail] = /^(library|cpu|gpu\.\d+)\.(.*)/.exec(key) ?? [];
    const words = (text: string) =>
      text
        .replace(/[._]/g, " ")
        .replace(/\b(cuda|cupti|cpu|gpu|numa)\b/g, (word) => word.toUpperCase());
    const label =
      topic === "library"
        ? "Libraries"
        : format.sentence(words(topic)) + (/\d$/.test(topic) ? " setup" : "");
    const text = detail ? `${words(detail)} ${value}` : value.replace(/,(?=\S)/g, ", ");
    rows.set(label, [...(rows.get(label) ?? []), text]);
  }
  return [...rows].map(([label, texts]) => [label, texts.join(" · ")]);
}

function job({ report, gpus }: Summary): Child {
  const body = h("div");
  const describe = (index: number, process?: Process) => {
    if (!process) return;
    const devices = report.gpus.flatMap((gpu, i): [string, string][] => {
      const { process: owner, memory_bytes } = gpus[i] ?? {};
      const facts = [
        gpu.name ?? "unknown model",
        gpu.sm_count && `${gpu.sm_count} SMs`,
        memory_bytes && format.bytes(memory_bytes),
      ];
      return owner === index ? [[`GPU ${gpu.device}`, facts.filter(Boolean).join(", ")]] : [];
    });
    const rank =
      process.rank !== null &&
      `${process.rank}${process.world_size ? ` of ${process.world_size}` : ""}`;
    fill(
      body,
      factList([
        ["Command", process.command],
        ["Process", String(process.pid)],
        ["Rank", rank],
        ["Host", process.host],
        ...devices,
        ...properties(process),
      ]),
    );
  };
  const options = report.processes.map((process) => h("option", {}, format.processName(process)));
  const choice = h("select", { ariaLabel: "Process" }, options);
  choice.onchange = () => describe(choice.selectedIndex, report.processes[choice.selectedIndex]);
  describe(0, report.processes[0]);
  return options.length > 0 && card("Job and machine", options.length > 1 && choice, body);
}

function quality({ quality }: Report, meta: Meta): HTMLElement {
  const YEAR_2000 = 946_684_800_000;
  return card(
    "Capture quality",
    null,
    factList([
      ["Started", meta.origin_ms > YEAR_2000 && new Date(meta.origin_ms).toLocaleString()],
      ["Complete", quality.complete ? "yes" : h("b.bad", {}, "no")],
      [
        "Dropped records",
        quality.dropped ? h("b.bad", {}, format.count(quality.dropped)) : quality.release && "none",
      ],
      ["Unfinished GPU work", quality.unfinished > 0 && format.count(quality.unfinished)],
      ["Kernels with a source line", format.share(quality.kernels_with_stack)],
      [
        "Estimated cost of tracing",
        quality.estimated_cost !== null && format.share(quality.estimated_cost),
      ],
      ["Release", quality.release],
    ]),
    quality.notices.map((notice) => h("p.notice", {}, format.sentence(notice))),
  );
}

export async function overviewPage({ api, meta, query }: PageContext): Promise<HTMLElement> {
  const summary = await api.summary();
  const { report } = summary;
  return h(
    "div.page",
    {},
    partNotice(meta),
    headline(summary),
    !report.quality.complete &&
      h("p.notice", {}, "This capture is incomplete, so its totals are low."),
    incidents(summary),
    report.profiles.map(({ short_name, verdicts: [verdict] }) =>
      h(
        "p.notice",
        {},
        h("a", { href: link("kernels") }, h("b", {}, short_name)),
        ": ",
        verdict?.text,
      ),
    ),
    findings(summary),
    stepKinds(summary),
    criticalPath(api, summary),
    h(
      "div.columns",
      {},
      !onlyStandsStill(report) && [timeSplit(summary), stepTimes(summary, query)],
      job(summary),
      quality(report, meta),
    ),
  );
}
