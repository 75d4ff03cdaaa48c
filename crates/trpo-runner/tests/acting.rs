//! Acting allocates nothing. This is a program of its own because it replaces the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use trpo_runner::{Device, Settings, Trainer};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn not_even_the_first_action_allocates() {
    for id in ["CartPole-v1", "Pendulum-v1"] {
        let mut settings = Settings { steps: 1, device: Some(Device::Cpu), ..Settings::default() };
        settings.env.id = id.into();
        let mut trainer = Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap();
        trainer.train(&mut []).unwrap();
        let policy = trainer.policy().unwrap();
        let (mut actor, observation) = (policy.actor().unwrap(), vec![0.1; policy.spec().observation.size()]);
        let before = ALLOCATIONS.get();
        (0..3).for_each(|_| assert_eq!(actor.act(&observation).unwrap().len(), 1));
        assert!(before > 0 && ALLOCATIONS.get() == before, "{id}");
    }
}
