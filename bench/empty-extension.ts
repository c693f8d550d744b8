/** What pi's start pays for any extension at all: its loader. */
export default function empty(): void {}
