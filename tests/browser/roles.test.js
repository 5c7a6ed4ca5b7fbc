// Administrators, and what each role is offered.

import assert from "node:assert/strict";
import { scenario } from "./support/dashboard.js";
import { populate } from "./support/sample.js";

const PERSON = { username: "night shift", password: "a long password" };

/** For each view: what it shows once loaded, and the controls that take each role. */
const VIEWS = {
  "clients/tablet-hall": [".events", { operator: /^(Disconnect|Erase session|Ban)$/ }],
  "topics?topic=home/kitchen/light": [".payload", { operator: /^Delete/ }],
  "topics/retained": ["tbody", { operator: /^Delete/ }],
  "topics/watch": [".badge.good", { operator: /^Publish$/ }],
  bans: ["tbody", { operator: /^(Lift|New ban)$/ }],
  "rules/delayed": ["tbody", { operator: /^Cancel/ }],
  users: ["tbody", { admin: /^(Delete|New user|Enable)/ }],
  "users/sensor-42": [".rule-list", { admin: /^(Delete|Save|Add|Remove|Move)/ }],
  rules: [".rule-list", { admin: /^(Save|Add|Remove|Move)/ }],
  settings: [".fields", { admin: /^(Save|Administrators|Import)/ }],
  "settings/auth": [".choices", { admin: /^(Save|Test)/ }],
  "settings/bridges": ["tbody", { admin: /^(Delete|New bridge|Enable)/ }],
  "settings/api": ["tbody", { admin: /^(Revoke|New token)$/ }],
};

/** The names of what can be pressed. */
const offered = (page) =>
  page
    .locator("main :is(button:enabled, a):visible")
    .evaluateAll((all) => all.map((each) => each.ariaLabel ?? each.textContent.trim()));

scenario(
  "an administrator is created, and is offered what the role may do",
  { provokes: /status of 401/ },
  async ({ ui, page, product, install }) => {
    await populate(product, await install());
    await ui.open("settings/admins");
    await ui.press("New administrator");
    await ui.fill({ "User name": PERSON.username, Password: PERSON.password });
    await ui.picture("admins-new");
    await ui.confirm("Create");
    await ui.press("Edit");
    await ui.choose("Role", "Operator");
    await ui.confirm("Save");
    await ui.shows("Operator");
    await ui.picture("admins");
    assert.deepEqual(await ui.barriers(), []);
    await ui.press("Log out");
    await ui.logIn(PERSON);
    await ui.shows("Not for your role");

    const roles = { viewer: [], operator: ["operator"], admin: ["operator", "admin"] };
    for (const [role, may] of Object.entries(roles)) {
      await product.api("PATCH", "admins/night%20shift", { role });
      await page.reload();
      for (const [view, [content, controls]] of Object.entries(VIEWS)) {
        await ui.open("profile");
        await ui.shows(new RegExp(`night shift \\(${role}\\)`, "i"));
        await ui.open(view);
        await page.locator(`main ${content}`).first().waitFor();
        const names = await offered(page);
        for (const [needed, pattern] of Object.entries(controls))
          assert.equal(
            names.some((name) => pattern.test(name)),
            may.includes(needed),
            `${role} on ${view}: ${names}`,
          );
        if (role === "viewer") await ui.picture(`viewer-${view.replace(/\W/g, "-")}`);
      }
    }

    await ui.open("settings/admins");
    await ui.press("Delete night shift");
    await ui.press("Delete");
    await ui.shows("Your login has expired");
  },
);
