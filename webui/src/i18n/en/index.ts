import errors from "./errors.json";
import reasons from "./reasons.json";
import texts from "./texts.json";

export default { texts, reasons, errors };
