import { render } from "preact";
import { startLanguage } from "./i18n/choice";
import { startTheme } from "./lib/theme";
import { App } from "./shell/app";

startTheme();
// If another language cannot be fetched, English is already there.
void startLanguage().finally(() => render(<App />, document.body));
