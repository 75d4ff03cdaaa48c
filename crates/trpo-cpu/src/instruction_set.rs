use pulp::Arch;

/// Vector instructions that this processor has. The default is the widest.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstructionSet(pub(crate) Arch);

impl InstructionSet {
    /// All that this processor can run, the widest first.
    pub fn available() -> Vec<Self> {
        let mut sets = vec![Self::default()];
        #[cfg(target_arch = "x86_64")]
        sets.extend(pulp::x86::V3::try_new().map(|simd| Self(Arch::V3(simd))));
        sets.push(Self(Arch::Scalar));
        sets.dedup_by_key(|set| set.name());
        sets
    }

    /// Its usual name, such as `AVX2`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Arch::V4(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Arch::V3(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Arch::Neon(_) => "Neon",
            _ => "scalar",
        }
    }
}
