//! Causal attention on the best device.

use fattn::{Bf16, Descriptor, Device, Dtype, Role};

fn main() -> fattn::Result<()> {
    let shape = [1, 4, 1, 64]; // batch, sequence, heads, head size
    let q = vec![Bf16::from(0.0); 256]; // equal scores, so a query averages the values that it sees
    let v: Vec<Bf16> = (0..256).map(|i| Bf16::from((i / 64) as f32)).collect();
    let mut out = q.clone();
    let causal = Descriptor::attention(Dtype::Bf16, 1, 1, 64)?.bounds(1, 4, 4, 0)?.causal(true)?;
    let (q, k, v) = (Role::Q.input(&q, &shape), Role::K.input(&v, &shape), Role::V.input(&v, &shape));
    causal.plan(&Device::best()?)?.run(&mut [q, k, v, Role::Out.output(&mut out, &shape)])?;
    println!("{}", f32::from(out[255])); // 1.5
    Ok(())
}
