// Each flight controller's link, and the alarm for an armed vehicle that is not getting our yaw.

import { byId, element, facts, setChildren, setText } from "./dom.js";
import { headingText, known, sentence, signedText, wrapDeg } from "./words.js";

const LINK_NAMES = { crazyflie: "Crazyflie", mavlink: "MAVLink" };

const nameOf = (link) => LINK_NAMES[link.name] ?? link.name;

export function showLinks({ links }) {
  const none = "None is linked, so nothing is sent. Name one under [links] in the config.";
  setChildren("links", links.length ? links.map(linkItem) : [element("li", { class: "note" }, none)]);

  const alarms = links.filter((link) => link.alarm);
  byId("alarm").hidden = !alarms.length;
  setText("alarm-reason", alarms.map((link) => `${nameOf(link)}: ${sentence(link.reason)}`).join(" "));
}

function linkState({ alarm, connected, sending }) {
  if (!connected) return ["bad", "Not connected"];
  if (alarm) return ["bad", "Armed, and not sending"];
  return sending ? ["good", "Sending yaw"] : ["idle", "Not sending"];
}

function linkItem(link) {
  const [tone, state] = linkState(link);
  const [its, ours] = [link.vehicle_heading_deg, link.our_heading_deg];
  const values = {
    Vehicle: known(link.armed, (armed) => (armed ? "Armed" : "Disarmed"), "State unknown"),
    "Its heading": known(its, headingText),
    "Ours, from its zero": known(ours, headingText),
    Difference: its === null || ours === null ? "–" : `${signedText(wrapDeg(ours - its))}°`,
    "Heading sent": known(link.sent_heading_deg, headingText),
    "Gyro check": link.gyro_checked ? "Passed" : "Not passed yet",
  };
  const title = [
    element("strong", { class: "signal", "data-tone": tone }, `${nameOf(link)}: ${state}`),
    element("span", { class: "note" }, link.address),
  ];
  const reason = element("p", {}, sentence(link.reason));
  const table = element("dl", { class: "facts" }, ...facts(values));
  return element("li", {}, element("p", { class: "row" }, ...title), reason, table);
}
