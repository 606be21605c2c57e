export const EXIT = { completed: 0, failed: 1, error: 2, unreachable: 75, cancelled: 130 } as const;
