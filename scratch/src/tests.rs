use super::*;
use std::os::unix::fs::symlink;

#[test]
fn an_abandoned_folder_is_cleared_and_a_live_one_is_not() {
    let parent = tempfile::tempdir().unwrap();
    let live = Folder::new_in(parent.path()).unwrap();
    let dead = Folder::new_in(parent.path()).unwrap();
    let abandoned = dead.path().to_owned();
    fs::write(abandoned.join("part"), "left").unwrap();
    drop(dead);
    assert!(abandoned.exists());

    let next = Folder::new_in(parent.path()).unwrap();
    assert!(!abandoned.exists());
    assert!(live.path().is_dir());
    live.remove();
    next.remove();
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);
}

#[test]
fn what_only_looks_like_an_abandoned_folder_stays() {
    let parent = tempfile::tempdir().unwrap();
    let prefix = ownership::prefix_in(parent.path()).unwrap();
    let named = |name: &str| parent.path().join(name);
    let of_another_host = ".tracemill-0123456789abcdef-abcdef";
    for folder in [of_another_host, ".tracemill-abcdef", &format!("{prefix}abcdef.saved"), "data"] {
        fs::create_dir(named(folder)).unwrap();
    }
    fs::write(named("data/file"), "kept").unwrap();
    fs::write(named(&format!("{prefix}a_file")), "kept").unwrap();
    symlink("data", named(&format!("{prefix}a_link"))).unwrap();

    Folder::new_in(parent.path()).unwrap().remove();
    assert_eq!(parent.path().read_dir().unwrap().count(), 6);
    assert!(named("data/file").exists());
}

#[test]
fn runs_that_start_together_keep_their_folders() {
    let parent = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for _ in 0..200 {
                    let folder = Folder::new_in(parent.path()).unwrap();
                    fs::write(folder.path().join("part"), "mine").unwrap();
                    std::thread::yield_now();
                    assert_eq!(fs::read(folder.path().join("part")).unwrap(), b"mine");
                    folder.remove();
                }
            });
        }
    });
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);
}

#[test]
fn an_abandoned_folder_does_not_take_a_held_name_lock_with_it() {
    let parent = tempfile::tempdir().unwrap();
    let lock = NameLock::take(parent.path(), 1).unwrap().unwrap();
    lock.note_in(Folder::new_in(parent.path()).unwrap().path()).unwrap();
    Folder::new_in(parent.path()).unwrap().remove();
    assert!(NameLock::take(parent.path(), 1).unwrap().is_none());
    drop(lock);
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);
}
