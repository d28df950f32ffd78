"use client";

export default function Buy({ slug }) {
  const track = () => navigator.sendBeacon(`${process.env.NEXT_PUBLIC_STATS_HOST}/e?key=${process.env.NEXT_PUBLIC_STATS_KEY}`, slug);
  return (
    <button onClick={track} data-key={process.env.NEXT_PUBLIC_STRIPE_PUBLISHABLE_KEY}>
      Buy
    </button>
  );
}
