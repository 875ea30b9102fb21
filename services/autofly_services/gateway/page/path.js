// A drone's path from above, scaled to hold the trail, the drone and the coarse goal.

export function drawPath(canvas, { trail, pose, goal }) {
  const pen = canvas.getContext("2d"), size = canvas.width;
  pen.reset();
  pen.font = "26px system-ui, sans-serif";
  pen.fillStyle = "#93a1b5";
  if (!pose) {
    pen.textAlign = "center";
    pen.fillText("no odometry", size / 2, size / 2);
    return;
  }
  const here = [pose.north, pose.east], points = [...trail, here, ...(goal ? [goal] : [])];
  const bounds = [0, 1].map((axis) => [Math.min, Math.max].map((pick) => pick(...points.map((point) => point[axis]))));
  const metres = 1.3 * Math.max(16, ...bounds.map(([low, high]) => high - low)), scale = size / metres;
  const [north, east] = bounds.map(([low, high]) => (low + high) / 2);
  const spot = ([n, e]) => [size / 2 + (e - east) * scale, size / 2 - (n - north) * scale];

  const square = 10 ** Math.floor(Math.log10(metres / 3)), step = square * scale, [x, y] = spot([0, 0]);
  pen.strokeStyle = "#1b2330";
  pen.lineWidth = 2;
  for (let along = -step; along < size + step; along += step) {
    pen.strokeRect((x % step) + along, -9, size + 99, size + 99);
    pen.strokeRect(-9, (y % step) + along, size + 99, size + 99);
  }
  pen.fillText(`${square} m grid, ${pose.altitude.toFixed(1)} m up`, 18, size - 18);

  pen.lineWidth = 5;
  pen.lineJoin = "round";
  if (goal) {
    pen.strokeStyle = "#ffc857";
    pen.beginPath();
    pen.arc(...spot(goal), 16, 0, 2 * Math.PI);
    pen.stroke();
  }
  pen.strokeStyle = "#5cc8ff";
  pen.beginPath();
  for (const point of [...trail, here]) pen.lineTo(...spot(point));
  pen.stroke();
  pen.translate(...spot(here));
  pen.rotate(pose.heading);
  pen.fillStyle = "#e8edf4";
  pen.fill(new Path2D("M0 -20L14 16L0 8L-14 16Z"));
}
