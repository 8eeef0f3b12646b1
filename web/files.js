// Recordings and logs: list, download and delete.

import { command, request } from "./api.js";
import { clockText } from "./chart.js";
import { confirmDelete, withdrawQuestion } from "./confirm.js";
import { byId, element, setChildren, toast } from "./dom.js";
import { ageText, sizeText } from "./words.js";

const KINDS = ["recordings", "logs"];
const JUST_NOW_S = 90;
const CLOCK_TOLERANCE_S = 300;

const pathOf = ({ kind, name }) => `api/files/${kind}/${encodeURIComponent(name)}`;

function fileAgeText(ageS, atLeast) {
  if (ageS < -JUST_NOW_S || (atLeast && ageS < JUST_NOW_S)) return "age unknown";
  return ageS < JUST_NOW_S ? "just now" : `${atLeast ? "over " : ""}${ageText(ageS)} ago`;
}

export class FileList {
  #files = null;
  #loadedMs = 0;
  #loads = 0;
  #barred = null;
  #askedAbout = null;

  async load() {
    const load = ++this.#loads;
    const files = await request("GET", "api/files");
    if (load !== this.#loads) return;
    [this.#files, this.#loadedMs] = [files, Date.now()];
    if (this.#askedAbout && !files.some((file) => pathOf(file) === pathOf(this.#askedAbout))) {
      toast(`${this.#askedAbout.name} has been deleted by someone else.`);
      withdrawQuestion();
    }
    this.show(this.#barred);
  }

  /** `barred` is null, or why this page can change nothing at all. */
  show(barred) {
    this.#barred = barred;
    for (const kind of this.#files ? KINDS : []) {
      const items = this.#files.filter((file) => file.kind === kind).map((file) => this.#item(file));
      setChildren(kind, items.length ? items : [element("li", { class: "note" }, "None is stored.")]);
    }
  }

  #item(file) {
    const title = element("span", {}, file.name, element("span", { class: "note" }, this.#details(file)));
    const link = { class: "button quiet", href: pathOf(file), download: "", "aria-label": `Download ${file.name}` };
    const remove = element("button", { class: "quiet", "aria-label": `Delete ${file.name}` }, "Delete");
    remove.disabled = file.in_use || Boolean(this.#barred);
    remove.onclick = () => this.#askToDelete(file);
    return element("li", {}, title, element("a", link, "Download"), remove);
  }

  #details({ in_use, duration_s, size_bytes, age_s, written_unix_s }) {
    if (in_use) return "Being written";
    // A Pi's clock stops with its power, and is then behind this browser's. What it calls an age is only the least.
    const behind = this.#loadedMs / 1000 - (written_unix_s + age_s) > CLOCK_TOLERANCE_S;
    const age = fileAgeText(age_s + (Date.now() - this.#loadedMs) / 1000, behind);
    const length = duration_s === null ? null : `${clockText(duration_s)} long`;
    return [length, sizeText(size_bytes), age].filter(Boolean).join(" · ");
  }

  async #askToDelete(file) {
    this.#askedAbout = file;
    const agreed = await confirmDelete(`Delete ${file.name} (${this.#details(file)})? This cannot be undone.`);
    this.#askedAbout = null;
    if (!agreed) return;
    byId(file.kind).focus();
    await command("DELETE", pathOf(file));
  }
}
