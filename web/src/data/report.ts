// Made by tools/typescript_schema.py from package/gputap/schema.py.

export interface Report {
  schema: number;
  start_ns: number;
  duration_ns: number;
  incidents: Incident[];
  incidents_left_out?: number;
  findings: Finding[];
  standstill: Standstill | null;
  processes: Process[];
  gpus: Gpu[];
  findings_together: FindingsTogether | null;
  steps: Steps;
  critical_path: CriticalPath;
  kinds: KindRow[];
  modules: ModuleRow[];
  modules_left_out?: number;
  graphs: GraphRow[];
  graphs_left_out?: number;
  compiled_kernels: CompiledKernel[];
  compiled_kernels_left_out?: number;
  efficiency: Efficiency;
  kernels: KernelRow[];
  profiles: Profile[];
  lines: LineRow[];
  lines_left_out?: number;
  gaps: Gap[];
  gaps_left_out?: number;
  copies: CopyRow[];
  copies_left_out?: number;
  collectives: CollectiveRow[];
  collectives_left_out?: number;
  calls: CallRow[];
  calls_left_out?: number;
  launch_latency: Latency;
  ranges: RangeRow[];
  ranges_left_out?: number;
  operators: RangeRow[];
  operators_left_out?: number;
  libraries: LibraryRow[];
  libraries_left_out?: number;
  memory: Memory;
  quality: Quality;
}

export interface Diff {
  schema: number;
  verdict: "slower" | "faster" | "unproven" | "changed" | "unchanged";
  changed: boolean;
  unit: string;
  a_steps: number;
  b_steps: number;
  times: Change[];
  step_kinds: Change[];
  outside_steps: Change[];
  split: Change[];
  efficiency: ValueChange[];
  kinds: CountedChange[];
  modules: CountedChange[];
  operators: CountedChange[];
  kernels: CountedChange[];
  lines: CountedChange[];
  counters: ValueChange[];
  profiles: ValueChange[];
  memory: ValueChange[];
  memory_holders: ValueChange[];
  findings: ChangedFindings;
  settings: Setting[];
  notes: string[];
}

export interface Incident extends Owner, Site, Host {
  kind: string;
  detail: string;
  start_ns: number;
  duration_ns: number;
  sampled_ns: number;
  longest_work: Work | null;
  unfinished: Work[];
  unfinished_left_out?: number;
  threads: Thread[];
  threads_left_out?: number;
}

export interface Finding extends Site {
  id: string;
  title: string;
  evidence: string;
  advice: string;
  gain_ns: number;
  gain_share: number;
  expected_share: number | null;
  gain_bytes?: number;
  gain_is_upper_bound: boolean;
  minor: boolean;
  start_ns: number | null;
  end_ns: number | null;
  gpus: number[];
}

export interface Standstill {
  kind: string;
  duration_ns: number;
  groups: StandstillGroup[];
  groups_left_out?: number;
}

export interface Process {
  pid: number;
  rank: number | null;
  inner_pid: number | null;
  world_size: number | null;
  host: string | null;
  command: string | null;
  properties: Record<string, string>;
  notices: string[];
  release: string | null;
  job_exited: boolean;
  dropped: number;
  traced_ns: number | null;
  steps: ProcessSteps;
}

export interface Gpu extends Owner {
  device: number;
  name: string | null;
  uuid: string | null;
  sm_count: number | null;
  kernel_count: number;
  kernel_ns: number;
  span_ns: number;
  busy_ns: number;
  idle_ns: number;
  compute_ns: number;
  comm_ns: number;
  overlap_ns: number;
  copy_ns: number;
  copy_overlap_ns: number;
  split: Split | null;
  median_step: Split | null;
  normal_steps: Split | null;
  slow_steps: Split | null;
  counters: Record<string, CounterTrack>;
  alignment: Alignment | null;
}

export interface FindingsTogether {
  expected_share: number;
  ids: string[];
}

export interface Steps extends Spread {
  count: number;
  on_gpu: Spread;
  source: string | null;
  untraced_ns: number | null;
  certain: boolean | null;
  kinds: StepKind[];
  list?: Step[];
  list_left_out?: number;
}

export interface CriticalPath extends Path {
  replay: Replay;
}

export interface KindRow {
  kind: string;
  count: number;
  gpu_ns: number;
}

export interface ModuleRow {
  name: string;
  path: string;
  depth: number;
  count: number;
  count_is_estimate: boolean;
  gpu_ns: number;
  self_gpu_ns: number;
  backward_gpu_ns: number;
}

export interface GraphRow extends Site, Spread {
  replays: number;
  kernels: number;
  copies: number;
  gpu_ns: number;
  gaps_ns: number;
  captured_ns: number;
  kinds: KindTime[];
  layer: Layer | null;
  inferred_lines: InferredLine[];
}

export interface CompiledKernel extends Site {
  name: string;
  count: number;
  gpu_ns: number;
  operators: string[];
  inputs: string[];
  source_file: string;
  source_line: number;
}

export interface Efficiency {
  flops: number | null;
  flops_per_second: number | null;
  mfu: number | null;
  covered: number;
  matrix_covered: number;
  of_roof: number | null;
  operators: OperatorRow[];
  operators_left_out?: number;
}

export interface KernelRow extends Site, Rates {
  name: string;
  short_name: string;
  count: number;
  total_ns: number;
  mean_ns: number;
  median_ns: number;
  p99_ns: number;
  min_ns: number;
  max_ns: number;
  occupancy: number | null;
  occupancy_limit: string | null;
  grid: number[] | null;
  block: number[] | null;
  registers: number | null;
  shared_bytes: number | null;
  local_bytes: number | null;
  library: string | null;
  communication: boolean;
  kind: string;
  counters?: Counters;
}

export interface Profile extends Site {
  name: string;
  short_name: string;
  kind: string;
  pid: number;
  device: number;
  verdict: string;
  verdicts: Verdict[];
  metrics: Record<string, number>;
  stalls: Record<string, number>;
  grid?: number[];
  block?: number[];
  registers?: number;
  shared_bytes?: number;
  passes?: number;
  pause_ns?: number;
  sections?: Fact[];
  samples?: number;
  share?: number;
  lines?: HotSpot[];
  instructions?: HotSpot[];
}

export interface LineRow extends Line, Rates {
  count: number;
  gpu_ns: number;
  counters?: Counters;
  library_lines?: LineRow[];
  library_lines_left_out?: number;
}

export interface Gap extends Site, Host {
  cause: string;
  call: string | null;
  count: number;
  total_ns: number;
  longest_ns: number | null;
  longest_start_ns: number;
}

export interface CopyRow {
  kind: string;
  source: string;
  destination: string;
  count: number;
  bytes: number;
  total_ns: number;
  exposed_ns: number;
  bytes_per_second: number | null;
}

export interface CollectiveRow {
  kind: string | null;
  bytes: number | null;
  type: string | null;
  group: string | null;
  group_size: number | null;
  count: number;
  total_ns: number;
  exposed_ns: number;
  matched: number;
  wait_ns: number | null;
  transfer_ns: number | null;
  skew_ns: number | null;
  algorithm_bytes_per_second: number | null;
  bus_bytes_per_second: number | null;
}

export interface CallRow {
  name: string;
  count: number;
  total_ns: number;
  max_ns: number;
}

export interface Latency extends Spread {
  count: number;
}

export interface RangeRow {
  name: string;
  domain: string | null;
  kind: string;
  count: number;
  host_ns: number;
  gpu_ns: number;
  self_gpu_ns: number;
  counters?: Counters;
}

export interface LibraryRow {
  name: string;
  count: number;
  gpu_ns: number;
}

export interface Memory {
  peak_bytes: number | null;
  peak: Peak | null;
  at_peak: Holder[];
  modules: ModuleHolder[];
  out_of_memory: OutOfMemory[];
  out_of_memory_left_out?: number;
  pools: Pool[];
  pools_left_out?: number;
  lines: AllocationRow[];
  lines_left_out?: number;
}

export interface Quality {
  complete: boolean;
  dropped: number;
  unfinished: number;
  kernels_with_stack: number;
  gpu_time_with_line: number;
  gpu_time_with_own_line: number;
  gpu_time_with_inferred_line: number;
  gpu_time_on_replay_call: number;
  release: string | null;
  job_exited: boolean;
  entered: boolean | null;
  estimated_cost: number | null;
  longest_pause_ns: number | null;
  notices: string[];
}

export interface Change {
  name: string;
  a_ns: number;
  b_ns: number;
  noise_ns: number;
  change: number | null;
  significant: boolean;
}

export interface ValueChange {
  name: string;
  a: number;
  b: number;
  noise: number;
  change: number | null;
  significant: boolean;
}

export interface CountedChange extends Change {
  a_count: number;
  b_count: number;
  matched_by: string | null;
}

export interface ChangedFindings {
  came: Finding[];
  went: Finding[];
}

export interface Setting {
  name: string;
  a: string;
  b: string;
}

export interface Owner {
  pid: number | null;
  rank: number | null;
}

export interface Site extends Line {
  library_line?: Line;
  range: string | null;
}

export interface Host {
  state: string | null;
  system_call: string | null;
}

export interface Work extends Site {
  name: string;
  short_name: string;
  stream: number;
  duration_ns: number | null;
}

export interface Thread extends Owner, Host {
  tid: number;
  name: string | null;
  stack: Line[];
  stack_left_out?: number;
}

export interface StandstillGroup extends Site, Host {
  doing: string;
  processes: Owner[];
  call: string | null;
  collective: string | null;
}

export interface ProcessSteps {
  count: number;
  median_ns: number | null;
  source: string | null;
}

export interface Split {
  total_ns: number;
  compute_ns: number;
  exposed_comm_ns: number;
  exposed_copy_ns: number;
  idle_ns: number;
  idle: Record<string, number>;
}

export interface CounterTrack {
  unit: string;
  mean: number;
  min: number;
  max: number;
}

export interface Alignment {
  clock_offset_ns: number;
  clock_error_ns: number;
  collectives: number;
  arrived_last: number;
  waited_ns: number;
}

export interface Spread {
  mean_ns: number | null;
  median_ns: number | null;
  p99_ns: number | null;
  min_ns: number | null;
  max_ns: number | null;
}

export interface StepKind extends Spread {
  name: string;
  count: number;
  batch_size: number | null;
  tokens: number | null;
  ns_per_token: number | null;
  between_ns: number;
  of_peak_bandwidth: number | null;
  bandwidth_from: string | null;
  split: Split | null;
  kinds: KindTime[];
}

export interface Step {
  start_ns: number;
  duration_ns: number;
  work_ns: number;
  gpu_start_ns: number;
  gpu_duration_ns: number;
  slow: boolean;
  kind?: string;
  batch_size?: number;
  tokens?: number | null;
  waiting_ns?: number;
  counters?: Counters;
}

export interface Path {
  parts: PathPart[];
  lines: PathLine[];
  processes: PathProcess[];
}

export interface Replay {
  steps: number;
  measured_ns: number | null;
  replayed_ns: number | null;
  measured_mean_ns: number | null;
  replayed_mean_ns: number | null;
  withheld: string | null;
  notes: string[];
}

export interface KindTime {
  kind: string;
  gpu_ns: number;
}

export interface Layer {
  count: number;
  gpu_ns: number;
  kernels: LayerKernel[];
}

export interface InferredLine extends Site {
  gpu_ns: number;
}

export interface OperatorRow extends Site, Rates {
  name: string;
  shapes: unknown[];
  type: string | null;
  count: number;
  gpu_ns: number;
  flops: number | null;
  bytes: number | null;
}

export interface Rates {
  flops_per_second: number | null;
  bytes_per_second: number | null;
  of_roof: number | null;
  roof: string | null;
  lost_ns: number | null;
}

export interface Counters {
  sm_active: number | null;
  sm_occupancy: number | null;
  tensor_active: number | null;
  dram_active: number | null;
  cannot_tell: string | null;
}

export interface Verdict {
  id: string;
  text: string;
  advice: string;
}

export interface Fact {
  section: string;
  id: string;
  label: string;
  value: number;
  text: string;
}

export interface HotSpot {
  offset?: number;
  sass?: string | null;
  file: string | null;
  line: number | null;
  source: string | null;
  samples: number;
  stalls: Record<string, number>;
}

export interface Line {
  file: string | null;
  line: number | null;
  function: string | null;
}

export interface Peak extends MemoryLevels {
  pool: number;
}

export interface Holder extends Site {
  module: string | null;
  role: string;
  bytes: number;
  blocks: number | null;
}

export interface ModuleHolder {
  path: string;
  bytes: number;
  blocks: number;
}

export interface OutOfMemory extends Owner, Site, MemoryLevels {
  device: number | null;
  time_ns: number;
  count: number;
  requested_bytes: number;
  stack: Line[];
  holders: Holder[];
}

export interface Pool extends Owner {
  device: number;
  allocator: string;
  peak_bytes: number;
  time_ns: number;
  reserved_bytes: number | null;
  is_growth: boolean;
}

export interface AllocationRow extends Line {
  allocator: string;
  count: number;
  bytes: number;
  largest_bytes: number;
}

export interface PathPart {
  part: string;
  on_host: boolean;
  step_ns: number;
  share: number;
}

export interface PathLine extends Site {
  part: string;
  on_host: boolean;
  step_ns: number;
  share: number;
}

export interface PathProcess extends Owner {
  step_ns: number;
  share: number;
}

export interface LayerKernel {
  name: string;
  short_name: string;
  kind: string;
  mean_ns: number;
  counters?: Counters;
  captured?: Site;
  inferred?: Site;
}

export interface MemoryLevels {
  allocated_bytes: number;
  reserved_bytes: number | null;
  gpu_used_bytes: number | null;
  gpu_total_bytes: number | null;
}
