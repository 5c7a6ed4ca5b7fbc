// Runs every src/*/*.test.ts under Node's test runner, which needs them compiled first.

import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { buildSync } from "esbuild";

const entryPoints = readdirSync("src", { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".test.ts"))
  .map((name) => `src/${name}`);
const { metafile } = buildSync({
  entryPoints,
  outdir: "node_modules/.cache/tests",
  outExtension: { ".js": ".cjs" },
  platform: "node",
  sourcemap: "inline",
  bundle: true,
  metafile: true,
});
const results = Object.keys(metafile.outputs).map((file) =>
  spawnSync(process.execPath, ["--enable-source-maps", "--test-reporter=spec", file], {
    stdio: "inherit",
  }),
);
process.exitCode = results.every(({ status }) => status === 0) ? 0 : 1;
