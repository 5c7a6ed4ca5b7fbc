const circle = (x: number, y: number, r: number): string =>
  `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const RING = circle(12, 12, 9);

/** Strokes on a 24 by 24 grid. */
const PATHS = {
  alert: "M12 3.5 21.5 20h-19zM12 10v4M12 17v.1",
  ban: `${RING}M5.7 5.7l12.6 12.6`,
  bridge: "M4 8h15l-4-4M20 16H5l4 4",
  check: "m5 12.5 4.5 4.5L19 7",
  clients: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
  clock: `${RING}M12 7v5l3 2`,
  close: "M6 6l12 12M18 6 6 18",
  cluster: `${circle(12, 5.5, 2.5)}${circle(5.5, 17.5, 2.5)}${circle(18.5, 17.5, 2.5)}M10.8 7.7l-4.1 7.6M13.2 7.7l4.1 7.6M8 17.5h8`,
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  database: "M5 6c0-4 14-4 14 0s-14 4-14 0v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0",
  done: `${RING}M8 12.5l3 3 5-6`,
  download: "M12 4v11m-5-5 5 5 5-5M4 20h16",
  edit: "M4 20l1-4L16.5 4.5l3 3L8 19zM14 7l3 3",
  events: "M3 12h4l3-7 4 14 3-7h4",
  eye: `M2 12c5-9 15-9 20 0-5 9-15 9-20 0${circle(12, 12, 2.5)}`,
  gauge: "M4.5 19a9 9 0 1 1 15 0M12 14l4-5",
  grip: [6, 12, 18].map((y) => circle(9, y, 0.5) + circle(15, y, 0.5)).join(""),
  groups: "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5",
  info: `${RING}M12 11v5M12 8v.1`,
  key: `${circle(8, 16, 4)}M11 13l9-9M16 8l3 3`,
  left: "m14 6-6 6 6 6",
  logout: "M10 4H5v16h5M10 12h10m-4-4 4 4-4 4",
  mail: "M3 5h18v14H3zM3 7l9 7 9-7",
  menu: "M4 7h16M4 12h16M4 17h16",
  overview: "M4 4h6v8H4zM14 4h6v4h-6zM4 16h6v4H4zM14 12h6v8h-6z",
  pause: "M9 5v14M15 5v14",
  play: "M7 4.5v15L19 12z",
  plus: "M12 5v14M5 12h14",
  power: "M12 3v9M7 6a8 8 0 1 0 10 0",
  profile: `${circle(12, 8, 4)}M4.5 21c1-8 14-8 15 0`,
  refresh: "M20 4v5h-5M19.5 9a8 8 0 1 0 .2 5",
  right: "m10 6 6 6-6 6",
  route: "M3 12h18M3 12c10 0 8-7 18-7M3 12c10 0 8 7 18 7",
  rules: "M4 5h16l-6 8v5l-4 2v-7z",
  search: `${circle(10.5, 10.5, 6.5)}M15.5 15.5 20 20`,
  send: "M21 3 3 10l7.5 3.5L14 21zM21 3 10.5 13.5",
  settings: `M3 7h9M18 7h3M3 17h3M12 17h9${circle(15, 7, 3)}${circle(9, 17, 3)}`,
  subscriptions: `M5 11a8 8 0 0 1 8 8M5 4a15 15 0 0 1 15 15${circle(6, 18, 1)}`,
  topics: "M10 4 8 20M16 4l-2 16M4.5 9h16M3.5 15h16",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  upload: "M12 15V4M7 9l5-5 5 5M4 20h16",
  users: `${circle(9, 8, 3.5)}M2.5 20c1-7 12-7 13 0M16 4.7a3.5 3.5 0 0 1 0 6.6M18 15q3 1.3 3.5 5`,
} as const;

export type IconName = keyof typeof PATHS;

/** Always decoration: the text or label beside it carries the meaning. */
export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
