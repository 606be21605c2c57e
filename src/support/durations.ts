const AGE_UNITS = Object.entries({ d: 86_400, h: 3600, m: 60 });

export function formatSeconds(ms: number): string {
  const seconds = Math.max(0, ms) / 1000;
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
  return seconds < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export function formatAge(since: string): string {
  const seconds = Math.max(0, Date.now() - Date.parse(since)) / 1000;
  const [unit, size] = AGE_UNITS.find(([, size]) => seconds >= size) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}
