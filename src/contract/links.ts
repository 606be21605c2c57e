/** A link to the page. All is in the fragment, which a browser sends to no server. */
export function pageLink(serverUrl: string, parts: { run?: string; token?: string; signin?: string }): string {
  const given = Object.entries(parts).flatMap(([name, value]) => (value ? `${name}=${encodeURIComponent(value)}` : []));
  return `${serverUrl.replace(/\/+$/, '')}/#${given.join('&')}`;
}

export const idOfToken = (token: string): string => token.split('.')[0] ?? '';
