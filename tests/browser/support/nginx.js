import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "./dashboard.js";

const TEMPORARIES = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];

/** Runs nginx before the product. `site` goes into its http block, and names the default address. */
export function runNginx(product, site) {
  writeFileSync(
    join(product.dir, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
     http {
       access_log off; ${TEMPORARIES.map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
       ${site.replaceAll("127.0.0.1:8567", new URL(product.url).host)}
     }`,
  );
  const args = ["-p", product.dir, "-c", "nginx.conf", "-e", "stderr"];
  product.run("nginx", findProgram("nginx"), args);
}
