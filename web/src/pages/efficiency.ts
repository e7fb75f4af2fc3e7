import type { Api, Summary } from "../data/api.ts";
import type { CompiledKernel, LineRow, Rates } from "../data/report.ts";
import { type Child, h } from "../dom.ts";
import * as format from "../format.ts";
import { link } from "../route.ts";
import { type Column, knownColumns, numberColumn, table, textColumn } from "../table.ts";
import { matchOfLine, whatIfButton } from "../what_if.ts";
import { card, emptyState, factList, meter, type PageContext, placeOf } from "../widgets.ts";
import { graphs } from "./graphs.ts";
import { moduleTree } from "./modules.ts";
import { type Operator, roofline } from "./roofline.ts";

const FIRST_ROWS = 15;

function kinds({ report, gpu_ns: all }: Summary): HTMLElement {
  const rows = report.kinds.map(({ kind, gpu_ns }) => [
    h("a", { href: link("kernels", { filter: kind }) }, kind),
    meter(gpu_ns / all),
    h("span.number.muted", {}, format.duration(gpu_ns)),
    h("span.number", {}, format.share(gpu_ns / all)),
  ]);
  const { covered, of_roof } = report.efficiency;
  return card(
    "Time by kind",
    `${format.duration(all)} of GPU work`,
    h("div.meters.kinds", {}, ...rows),
    covered > 0 &&
      factList([
        ["Work with shapes", format.share(covered)],
        ["Its share of its roofs", of_roof !== null && format.share(of_roof)],
      ]),
  );
}

/** The columns that operators and lines share. */
function rateColumns<Row extends Rates & { count: number; gpu_ns: number }>(
  all: number,
): Column<Row>[] {
  return [
    numberColumn("Count", (row) => row.count, format.count),
    numberColumn("GPU time", (row) => row.gpu_ns, format.duration),
    numberColumn("Share", (row) => row.gpu_ns / all, format.share),
    numberColumn("Arithmetic", (row) => row.flops_per_second || null, format.flopRate),
    numberColumn("Traffic", (row) => row.bytes_per_second, format.bandwidth),
    numberColumn("Of its roof", (row) => row.of_roof, format.share),
    textColumn("Roof", (row) => row.roof),
    numberColumn("Lost", (row) => row.lost_ns, format.duration),
  ];
}

function operators({ gpu_ns }: Summary, rows: Operator[]): Child {
  const columns: Column<Operator>[] = [
    {
      title: "Operator",
      wide: true,
      key: (row) => row.label,
      cell: (row) => [h("span", { title: row.label }, row.label), h("small", {}, placeOf(row))],
    },
    ...knownColumns(rateColumns<Operator>(gpu_ns), rows),
  ];
  const options = { name: "operators", initial: "-GPU time", limit: FIRST_ROWS };
  return rows.length > 0 && card("Operators", "With their shapes", table(columns, rows, options));
}

function lines(api: Api, { report: { lines: rows }, gpu_ns }: Summary): Child {
  const inner = (row: LineRow) =>
    h(
      "small.muted",
      { title: row.file ?? "" },
      `› ${format.site(row)}: ${format.duration(row.gpu_ns)}`,
    );
  const columns: Column<LineRow>[] = [
    {
      title: "Line",
      wide: true,
      key: format.site,
      cell: (row) => [
        h("span", { title: row.file ?? "" }, format.site(row)),
        ...(row.library_lines ?? []).slice(0, 5).map(inner),
      ],
    },
    ...knownColumns(rateColumns<LineRow>(gpu_ns), rows),
    { title: "", cell: (row) => whatIfButton(api, matchOfLine(row)) },
  ];
  const options = { name: "lines", initial: "-GPU time", limit: FIRST_ROWS };
  return (
    rows.length > 0 &&
    card("Lines", "Each with the largest lines below it in packages", table(columns, rows, options))
  );
}

function compiledKernels({ report: { compiled_kernels: rows }, gpu_ns }: Summary): Child {
  const columns: Column<CompiledKernel>[] = [
    {
      title: "Kernel",
      wide: true,
      cell: (row) => [
        h("span", { title: `${row.source_file}:${row.source_line}` }, row.name),
        h("small", {}, placeOf(row)),
      ],
    },
    { title: "Fuses", wide: true, cell: (row) => row.operators.join(", ") },
    { title: "Inputs", wide: true, cell: (row) => row.inputs.join(", ") },
    numberColumn("GPU time", (row) => row.gpu_ns, format.duration),
    numberColumn("Share", (row) => row.gpu_ns / gpu_ns, format.share),
  ];
  return (
    rows.length > 0 && card("Compiled kernels", null, table(columns, rows, { limit: FIRST_ROWS }))
  );
}

export async function efficiencyPage({ api, query }: PageContext): Promise<HTMLElement> {
  const summary = await api.summary();
  const { report, operator_shapes, roofs } = summary;
  if (!report.kinds.length)
    return emptyState("This capture holds no GPU work", "The timeline shows what the host did.");
  const rows = report.efficiency.operators.map((row, i) => ({
    ...row,
    label: `${row.name} ${operator_shapes[i]}`,
  }));
  return h(
    "div.page",
    {},
    h("div.columns.efficiency", {}, kinds(summary), roofline(rows, roofs)),
    moduleTree(summary),
    graphs(summary, query),
    compiledKernels(summary),
    operators(summary, rows),
    lines(api, summary),
  );
}
