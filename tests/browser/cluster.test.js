// The nodes of a cluster, as one of them shows them.

import assert from "node:assert/strict";
import { scenario } from "./support/dashboard.js";
import { startNats } from "./support/nats.js";
import { ADMIN } from "./support/product.js";

scenario(
  "a node is drained and resumed, and one that has gone is removed",
  { provokes: /status of 401/ },
  async ({ ui, page, install, t }) => {
    const urls = await startNats(t);
    const north = await install({ cluster: { url: urls[0], node: "north" } });
    const south = await install({ cluster: { url: urls[1], node: "south" } });
    await south.connect({ ...(await north.addUser("plant")), clientId: "boiler" });
    const row = (name) => page.getByRole("row").filter({ hasText: name });

    ui.url = north.url;
    await ui.open("clients");
    await ui.logIn(ADMIN);
    await row("boiler").getByText("south").waitFor();
    await ui.follow("Cluster");
    await row("north").getByText("Leader").waitFor();
    await ui.shows(/sync_interval/);
    await ui.picture("cluster");
    assert.deepEqual(await ui.barriers(), []);

    await ui.press("Drain north");
    await ui.confirm("Drain");
    await row("south").getByText("Leader").waitFor();
    assert.equal((await fetch(`${north.url}healthz`)).status, 503);
    await ui.press("Resume north");
    await row("north").getByText("Serving").waitFor();

    assert.equal(await south.stop("brokerd"), 0);
    await row("south").getByText("Stopped").waitFor();
    await ui.picture("cluster-missing");
    await row("south").getByRole("button").click();
    await ui.confirm("Delete");
    await row("south").waitFor({ state: "detached" });
  },
);
