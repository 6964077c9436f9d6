//! Every operation against values worked out by hand, on the device that FATTN_TEST_DEVICE names, else the CPU.

use fattn::Role::*;
use fattn::{Bf16, Descriptor, Device, Dtype, Pass, Result, Status, Tensor};

const DIM: usize = 64;
const FOUR_ROWS: &[i64] = &[1, 4, 1, DIM as i64];

fn device() -> Device {
    Device::open(&std::env::var("FATTN_TEST_DEVICE").unwrap_or("cpu".into())).unwrap()
}

/// Each value repeated over `width` channels.
fn spread(values: &[f32], width: usize) -> Vec<Bf16> {
    values.iter().flat_map(|&value| vec![Bf16::from(value); width]).collect()
}

fn rows(values: &[f32]) -> Vec<Bf16> {
    spread(values, DIM)
}

fn unwritten(count: usize) -> Vec<Bf16> {
    rows(&vec![f32::NAN; count])
}

#[track_caller]
fn assert_close(actual: &[Bf16], expected: &[Bf16]) {
    assert_eq!(actual.len(), expected.len());
    for (index, (&actual, &expected)) in actual.iter().zip(expected).enumerate() {
        let (actual, expected) = (f32::from(actual), f32::from(expected));
        assert!((actual - expected).abs() <= expected.abs() / 128.0, "[{index}] is {actual}, not {expected}");
    }
}

fn causal() -> Result<Descriptor> {
    Descriptor::attention(Dtype::Bf16, 1, 1, DIM as i64)?.bounds(1, 4, 4, 0)?.causal(true)
}

#[test]
fn attention_and_its_gradients() -> Result<()> {
    let plan = causal()?.tensor(Lse, Dtype::F32)?.backward(true)?.plan(&device())?;
    let (zeros, v, dout) = (rows(&[0.0; 4]), rows(&[0.0, 1.0, 2.0, 3.0]), rows(&[12.0; 4]));
    let (mut out, mut lse) = (unwritten(4), [f32::NAN; 4]);
    let inputs = || [(Q, &zeros), (K, &zeros), (V, &v)].map(|(role, values)| role.input(values, FOUR_ROWS));

    let mut tensors = Vec::from(inputs());
    tensors.extend([Out.output(&mut out, FOUR_ROWS), Lse.output(&mut lse, &[1, 1, 4])]);
    plan.run(&mut tensors)?;
    assert_close(&out, &rows(&[0.0, 0.5, 1.0, 1.5]));
    assert!((lse[3] - 4f32.ln()).abs() < 1e-5);

    let (mut dq, mut dk, mut dv) = (unwritten(4), unwritten(4), unwritten(4));
    let mut tensors = Vec::from(inputs());
    tensors.extend([Out.input(&out, FOUR_ROWS), Lse.input(&lse, &[1, 1, 4]), Dout.input(&dout, FOUR_ROWS)]);
    tensors
        .extend([(Dq, &mut dq), (Dk, &mut dk), (Dv, &mut dv)].map(|(role, to)| role.output(to, FOUR_ROWS)));
    plan.run_backward(&mut tensors)?;
    assert_close(&dv, &rows(&[25.0, 13.0, 7.0, 3.0]));
    assert_close(&dq, &zeros);
    assert_close(&dk, &zeros);
    Ok(())
}

#[test]
fn decode_appends_to_a_paged_cache() -> Result<()> {
    let decode = Descriptor::attention(Dtype::Bf16, 1, 1, 64)?.bounds(1, 1, 4, 0)?;
    let decode = decode.tensor(PageTable, Dtype::I32)?.tensor(SequsedK, Dtype::I32)?;
    let plan = decode.tensor(KNew, Dtype::Bf16)?.tensor(VNew, Dtype::Bf16)?.plan(&device())?;
    let (mut k, mut v, mut out) = (rows(&[0.0; 4]), rows(&[99.0, 99.0, 1.0, 2.0]), unwritten(1));
    let (token, pool) = (&[1, 1, 1, 64], &[2, 2, 1, 64]);
    plan.run(&mut [
        Q.input(&rows(&[0.0]), token),
        KNew.input(&rows(&[5.0]), token),
        VNew.input(&rows(&[6.0]), token),
        K.output(&mut k, pool),
        V.output(&mut v, pool),
        PageTable.input(&[1, 0], &[1, 2]),
        SequsedK.input(&[2], &[1]),
        Out.output(&mut out, token),
    ])?;
    assert_close(&out, &rows(&[3.0]));
    assert_eq!((k, v), (rows(&[5.0, 0.0, 0.0, 0.0]), rows(&[6.0, 99.0, 1.0, 2.0])));
    Ok(())
}

#[test]
fn merge_weighs_parts_by_their_lse() -> Result<()> {
    let mut out = unwritten(1);
    Descriptor::merge(Dtype::Bf16, 64)?.plan(&device())?.run(&mut [
        OutParts.input(&rows(&[4.0, 8.0]), &[2, 1, 1, 64]),
        LseParts.input(&[0.0, 3f32.ln()], &[2, 1, 1]),
        Out.output(&mut out, &[1, 1, 64]),
    ])?;
    assert_close(&out, &rows(&[7.0]));
    Ok(())
}

#[test]
fn norms() -> Result<()> {
    let halves = |values: [f32; 2]| spread(&values, DIM / 2);
    let layer = Descriptor::layer_norm(Dtype::Bf16, 64)?;
    let rms = Descriptor::rms_norm(Dtype::Bf16, 64)?.epsilon(1e-6)?;
    for (norm, expected) in [(layer, [-5.0, 5.0]), (rms, [1.0, 7.0])] {
        let mut out = unwritten(1);
        norm.plan(&device())?.run(&mut [
            X.input(&halves([2.0, 14.0]), &[1, 64]),
            Weight.input(&rows(&[5.0]), &[64]),
            Out.output(&mut out, &[1, 64]),
        ])?;
        assert_close(&out, &halves(expected));
    }
    Ok(())
}

#[test]
fn rotary_turns_by_a_quarter() -> Result<()> {
    let mut out = unwritten(1);
    Descriptor::rotary(Dtype::Bf16, 64)?.plan(&device())?.run(&mut [
        X.input(&spread(&[1.0, 2.0], 32), &[1, 1, 1, 64]),
        RotaryCos.input(&spread(&[0.0], 32), &[1, 32]),
        RotarySin.input(&spread(&[1.0], 32), &[1, 32]),
        Out.output(&mut out, &[1, 1, 1, 64]),
    ])?;
    assert_close(&out, &spread(&[-2.0, 1.0], 32));
    Ok(())
}

#[test]
fn device_pointers_on_a_stream() -> Result<()> {
    let device = device();
    let (plan, stream) = (causal()?.plan(&device)?, device.stream()?);
    let workspace = device.allocate(plan.workspace_size(Pass::Forward))?;
    let zero = device.upload(&rows(&[0.0]))?;
    let (v, out) = (device.upload(&rows(&[0.0, 2.0, 4.0, 6.0]))?, device.upload(&unwritten(4))?);
    drop(device);

    let tensor = |role, buffer: &fattn::Buffer| Tensor::new(role, Dtype::Bf16, buffer.as_ptr(), FOUR_ROWS);
    let tensors =
        [tensor(Q, &zero)?.strides(&[0, 0, 0, 1])?, tensor(K, &v)?, tensor(V, &v)?, tensor(Out, &out)?];
    unsafe { plan.execute(Pass::Forward, &tensors, workspace.as_ptr(), workspace.size(), stream.as_ptr())? };
    stream.synchronize()?;
    let mut result = unwritten(4);
    unsafe { out.read(&mut result, Some(&stream))? };
    assert_close(&result, &rows(&[0.0, 1.0, 2.0, 3.0]));
    assert!(unsafe { out.read(&mut unwritten(5), None) }.unwrap_err().message.contains("only 512"));
    Ok(())
}

#[test]
fn slices_are_checked_before_the_library_sees_them() -> Result<()> {
    let (plan, values) = (causal()?.plan(&device())?, rows(&[0.0; 4]));
    let refusal = |tensor| plan.run(&mut [tensor]).unwrap_err().message;
    assert!(refusal(Q.input(&values[1..], FOUR_ROWS)).contains("255 elements"));
    assert!(refusal(Q.input(&values, &[-1, -256])).contains("[-1, -256]"));
    assert!(refusal(Q.input(&values, &[1, 1, 1, 1, 4, 64])).contains("6 axes"));
    assert!(refusal(Out.input(&values, FOUR_ROWS)).contains("Role::Out.output"));
    Ok(())
}

#[test]
fn each_thread_gets_its_own_message() {
    std::thread::scope(|scope| {
        for size in 1000..1008 {
            scope.spawn(move || {
                let error = Descriptor::attention(Dtype::Bf16, 1, 1, size).err().unwrap();
                assert_ne!(error.status, Status::Ok);
                assert!(error.message.contains(&size.to_string()), "{error}");
            });
        }
    });
}

#[test]
fn reports() -> Result<()> {
    assert_eq!(fattn::version()?, env!("CARGO_PKG_VERSION"));
    assert!(fattn::system_info()?.starts_with('{'));
    assert_eq!(Device::open_target("gfx942")?.target(), "gfx942");
    causal()?.supported(&device())?;
    assert!(causal()?.tensor(Weight, Dtype::Bf16).and_then(|odd| odd.supported(&device())).is_err());
    Ok(())
}
