// SPDX-License-Identifier: GPL-2.0
/*
 * When a doorbell page is polled, and when a store to it must wake the adapter.
 *
 * An awake page is mapped, and its records are polled. When they have been
 * quiet for a while the page is unmapped, the records are scanned once more,
 * and it sleeps. A store that this scan has missed must fault, which wakes it.
 *
 * With no CPU free to poll, a fault is served much sooner than the timer comes.
 * So when two pages ring by turns, the fault of each puts the other to sleep.
 */
#include <linux/mm.h>
#include "uar.h"

/* The last scan reads every record, so a page with many waits longer. */
#define QUIET_TIME		(2 * NSEC_PER_MSEC)
#define QUIET_PER_RECORD	(2 * NSEC_PER_USEC)
/* A page also stays awake longer while its owner waits for room in a send queue. */
#define BACKLOG_TIME		(16 * NSEC_PER_MSEC)

/*
 * A dialogue is two pages that ring alternately, as in a ping-pong. It begins after
 * MIN_TURNS doorbells, and ends unless they start to fault within GRACE_TURNS more.
 */
#define MIN_TURNS		64
#define GRACE_TURNS		8
#define PACKET_TURNS		4	/* where the count stays, if the work is packets */
#define MAX_DIALOGUE_RECORDS	256
#define STORE_PATIENCE		(200 * NSEC_PER_USEC)

static DEFINE_SPINLOCK(awake_lock);
static LIST_HEAD(awake);

/* The last page to ring, and the one before it. Guarded by awake_lock. */
static struct {
	struct uar_page *speaker;
	struct uar_page *listener;
	unsigned int turns;	/* may be lowered without the lock */
	pid_t last_thread;	/* to fault */
} dialogue;

/* The clock's page never rings. It is kept up to date for as long as it is mapped. */
static enum myna_activity scan(struct uar_page *db, u64 now, bool all)
{
	if (!db->is_clock)
		return myna_uar_scan(db->uar, now, all);

	WRITE_ONCE(*(__be64 *)db->uar->page, cpu_to_be64(myna_now()));
	return MYNA_QUIET;
}

bool myna_uars_awake(void)
{
	return !list_empty(&awake);
}

static bool in_dialogue(void)
{
	return READ_ONCE(dialogue.turns) >= MIN_TURNS && !myna_sched_polling();
}

static void end_dialogue(void)
{
	WRITE_ONCE(dialogue.turns, 0);
}

/* Over packets, each fault would wait for the previous ACK, so the timer serves instead. */
void myna_uars_avoid_faults(void)
{
	if (READ_ONCE(dialogue.turns) > PACKET_TURNS)
		WRITE_ONCE(dialogue.turns, PACKET_TURNS);
}

/* Whether two pages ring by turns, and leave it to the timer */
bool myna_uars_await_timer(void)
{
	return READ_ONCE(dialogue.turns) == PACKET_TURNS;
}

/* Whether the next doorbell, in all likelihood, is of a page that sleeps */
bool myna_uars_expect_fault(void)
{
	return in_dialogue() && list_is_singular(&awake) &&
	       list_first_entry(&awake, struct uar_page, node) == READ_ONCE(dialogue.speaker);
}

static void start_dozing(struct uar_page *db)
{
	if (!db->dozing) {
		db->dozing = true;
		queue_work(myna_wq, &db->doze);
	}
}

/* @db has rung, and @alone if no other page has in this scan. */
static void take_turn(struct uar_page *db, bool alone)
{
	unsigned int turns = alone && db == dialogue.listener ? dialogue.turns + 1 : 0;

	/* A doorbell that did not fault waited for the slow tick, and ends the dialogue. */
	if (turns > MIN_TURNS + GRACE_TURNS)
		turns = db->just_woken ? turns - 1 : 0;
	WRITE_ONCE(dialogue.turns, turns);
	if (db != dialogue.speaker) {
		dialogue.listener = dialogue.speaker;
		WRITE_ONCE(dialogue.speaker, db);
	}

	db->just_woken = false;
	db->dozing = false;
	/* Unmap the page, so that its next doorbell is the first to fault. */
	if (in_dialogue() && turns < MIN_TURNS + GRACE_TURNS &&
	    !list_empty(&dialogue.listener->node))
		start_dozing(db);
}

/* Scan the awake pages, unless another CPU is doing so. */
void myna_uars_scan(u64 now)
{
	struct uar_page *db;
	bool alone = true;

	if (!myna_uars_awake() || !spin_trylock(&awake_lock))
		return;

	list_for_each_entry(db, &awake, node) {
		s64 patience = QUIET_TIME + READ_ONCE(db->uar->num_records) * QUIET_PER_RECORD;

		switch (scan(db, now, false)) {
		case MYNA_RUNG:
			db->quiet_from = max(db->quiet_from, now);
			take_turn(db, alone);
			alone = false;
			break;
		case MYNA_WORKING:
			db->quiet_from = now + BACKLOG_TIME;
			break;
		case MYNA_QUIET:
			if ((s64)(now - db->quiet_from) <= patience)
				break;
			if (db == dialogue.speaker)
				end_dialogue();
			start_dozing(db);
		}
	}
	spin_unlock(&awake_lock);
}

/* A digest of the doorbell registers, which changes when a new doorbell is stored */
static u64 registers(const struct uar_page *db)
{
	const void *page = page_address(db->page);

	return READ_ONCE(*(u64 *)(page + MYNA_UAR_SEND)) ^
	       READ_ONCE(*(u64 *)(page + MYNA_UAR_SEND_ALT)) ^
	       READ_ONCE(*(u64 *)(page + MYNA_UAR_CQ));
}

/* The page is about to be mapped. */
void myna_uar_page_wake(struct uar_page *db)
{
	lockdep_assert_held(&db->mutex);
	db->before_store = registers(db);

	spin_lock_bh(&awake_lock);
	db->quiet_from = myna_now();
	db->just_woken = true;
	db->dozing = false;
	/* Faults now unmap the other page in time, so cancel its delayed unmapping. */
	if (db == dialogue.listener)
		dialogue.speaker->dozing = false;
	if (list_empty(&db->node))
		list_add_tail(&db->node, &awake);
	if (db->is_clock)
		scan(db, db->quiet_from, false);
	spin_unlock_bh(&awake_lock);
}

static void put_to_sleep(struct uar_page *db)
{
	myna_uar_page_unmap(db);

	/* Whatever this scan finds, the next store faults, so the page may sleep. */
	local_bh_disable();
	spin_lock(&awake_lock);
	list_del_init(&db->node);
	spin_unlock(&awake_lock);
	if (scan(db, myna_now(), true) == MYNA_RUNG)
		end_dialogue();
	local_bh_enable();
}

static void doze(struct work_struct *work)
{
	struct uar_page *db = container_of(work, struct uar_page, doze);

	mutex_lock(&db->mutex);
	if (db->uar && READ_ONCE(db->dozing))
		put_to_sleep(db);
	mutex_unlock(&db->mutex);
}

/* A faulting store is retried after the fault. Wait for it, or it would fault again. */
static bool await_store(const struct uar_page *db)
{
	u64 end = myna_now() + STORE_PATIENCE;

	while (registers(db) == db->before_store) {
		if (myna_now() > end)
			return false;
		cpu_relax();
	}
	return true;
}

/* @db may be another user's page, so bound the time that the faulting thread spends on it. */
static bool try_put_to_sleep(struct uar_page *db)
{
	bool cheap;

	if (!mutex_trylock(&db->mutex))
		return false;

	cheap = db->uar && READ_ONCE(db->uar->num_records) <= MAX_DIALOGUE_RECORDS &&
		myna_uar_page_mapped_once(db) && await_store(db);
	if (cheap)
		put_to_sleep(db);
	mutex_unlock(&db->mutex);
	return cheap;
}

/* If @db is about to answer another thread, see that the reply to that faults too. */
void myna_uar_page_trap_reply(struct uar_page *db)
{
	struct uar_page *other = NULL;

	if (!in_dialogue())
		return;

	spin_lock_bh(&awake_lock);
	if (db == dialogue.listener && current->pid != dialogue.last_thread) {
		other = dialogue.speaker;
		kref_get(&other->kref);
	}
	dialogue.last_thread = current->pid;
	spin_unlock_bh(&awake_lock);
	if (!other)
		return;

	if (!try_put_to_sleep(other))
		end_dialogue();
	myna_uar_page_put(other);
}

void myna_uar_page_watch(struct uar_page *db, struct myna_uar *uar)
{
	INIT_WORK(&db->doze, doze);
	INIT_LIST_HEAD(&db->node);
	db->uar = uar;
}

void myna_uar_page_unwatch(struct uar_page *db)
{
	mutex_lock(&db->mutex);
	spin_lock_bh(&awake_lock);
	list_del_init(&db->node);
	if (db == dialogue.speaker || db == dialogue.listener)
		memset(&dialogue, 0, sizeof(dialogue));
	spin_unlock_bh(&awake_lock);
	db->uar = NULL;
	mutex_unlock(&db->mutex);

	cancel_work_sync(&db->doze);
}
