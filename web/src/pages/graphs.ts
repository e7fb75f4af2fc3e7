// The CUDA graphs, and the layer that the chosen one repeats.
import type { Summary } from "../data/api.ts";
import type { GraphRow, LayerKernel } from "../data/report.ts";
import { type Child, fill, h } from "../dom.ts";
import * as format from "../format.ts";
import { numberIn, remember } from "../route.ts";
import { type Column, knownColumns, numberColumn, table } from "../table.ts";
import { card, meter, placeOf } from "../widgets.ts";

type Row = GraphRow & Partial<Summary["graphs"][0]> & { number: number };

const FIRST_GRAPHS = 5;
const FIRST_KERNELS = 30;

function describeLayer({ number, layer }: Row): Child[] {
  if (!layer) return [];
  const { count, gpu_ns, kernels } = layer;
  const columns: Column<LayerKernel>[] = [
    { title: "Kernel", wide: true, cell: (row) => h("span", { title: row.name }, row.short_name) },
    { title: "Kind", cell: (row) => row.kind },
    numberColumn("Mean", (row) => row.mean_ns, format.duration),
    numberColumn("Share", (row) => row.mean_ns / gpu_ns, format.share),
    { title: "", cell: (row) => meter(row.mean_ns / gpu_ns) },
    numberColumn("Tensor", (row) => row.counters?.tensor_active, format.share),
    numberColumn("DRAM", (row) => row.counters?.dram_active, format.share),
    { title: "Line", cell: (row) => (row.captured ? placeOf(row.captured) : "–") },
    { title: "Line, inferred", cell: (row) => (row.inferred ? placeOf(row.inferred) : "–") },
  ];
  const size = `${format.plural(kernels.length, "kernel")} in ${format.duration(gpu_ns)}`;
  return [
    h("h3", {}, `Graph ${number} repeats a layer ${format.count(count)} times: ${size}`),
    table(knownColumns(columns, kernels), kernels, { limit: FIRST_KERNELS }),
  ];
}

export function graphs(summary: Summary, query: URLSearchParams): Child {
  const { report, gpu_ns: all } = summary;
  const rows = report.graphs.map((row, i): Row => ({
    ...row,
    ...summary.graphs[i],
    number: i + 1,
  }));
  if (!rows.length) return null;
  const layered = rows.filter(({ layer }) => layer);
  const first = layered.find(({ number }) => number === numberIn(query, "graph")) ?? layered[0];
  const layer = h("div.layer", {}, first && describeLayer(first));
  const name = (row: Row) => {
    const onclick = () => {
      remember({ graph: row.number });
      fill(layer, describeLayer(row));
    };
    const text = `Graph ${row.number}`;
    return row.layer ? h("button.name", { title: "Show its layer", onclick }, text) : text;
  };
  const columns: Column<Row>[] = [
    { title: "Graph", cell: name },
    numberColumn("Nodes", (row) => row.kernels + row.copies, format.count),
    numberColumn("Replays", (row) => row.replays, format.count),
    numberColumn("Median", (row) => row.median_ns, format.duration),
    numberColumn("Gaps", (row) => row.gaps, format.share),
    numberColumn("GPU time", (row) => row.gpu_ns, format.duration),
    numberColumn("Share", (row) => row.gpu_ns / all, format.share),
    { title: "Kinds of work", wide: true, cell: ({ work }) => h("span", { title: work }, work) },
  ];
  const leftOut =
    report.graphs_left_out && `; ${format.count(report.graphs_left_out)} more are left out`;
  return card(
    "CUDA graphs",
    `Graphs with the same kernels are one row${leftOut || ""}`,
    table(columns, rows, { limit: FIRST_GRAPHS }),
    first && layer,
  );
}
